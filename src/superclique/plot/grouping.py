"""The grouping paper's four panels, and an animation of the rounds between the last two."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from PIL import Image

from ..arrays import Floats, Ints, Mask

# As in the paper, right matches are black and wrong ones grey.
_RIGHT, _WRONG, _ARC, _DELETED, _REINSTATED = "#000000", "#a8a8a8", "#cfe3f5", "#d55e00", "#009e73"
_MILLISECONDS, _PAUSE = 900, 2500  # how long a frame of the animation shows, and the first and last


@dataclass(frozen=True)
class Scenery:
    """`data` and `map` segments; an image's `power`, and its top left and bottom right `corners`."""

    data: Floats
    map: Floats
    power: Floats
    corners: Floats
    note: str


@dataclass(frozen=True)
class Stage:
    """The data graph after a round: which segments are `kept` and `right`, what changed, and its `arcs`."""

    name: str
    kept: Mask
    right: Mask
    deleted: Ints
    reinstated: Ints
    arcs: Ints

    @property
    def counts(self) -> str:
        wrong = self.kept & ~self.right
        return f"{self.right.sum()} right, {wrong.sum()} wrong or clutter, {(~self.kept).sum()} deleted"


def draw_panels(scenery: Scenery, first: Stage, last: Stage) -> Figure:
    figure = Figure(figsize=(8.6, 9), dpi=85, layout="constrained")
    image, chart, before, after = figure.subplots(2, 2).flat
    (left, top), (right, bottom) = scenery.corners
    amplitude = np.sqrt(scenery.power)
    image.imshow(amplitude, "gray", extent=(left, right, bottom, top), vmax=np.nanpercentile(amplitude, 99))
    _frame(image, scenery, "a) A simulated radar image of the segments")
    _lines(chart, scenery.map, _RIGHT)
    _frame(chart, scenery, f"b) The map's {len(scenery.map)} lines")
    for ax, stage, title in ((before, first, "c) Initial match"), (after, last, "d) Final grouped match")):
        _match(ax, scenery, stage)
        _frame(ax, scenery, f"{title}\n{stage.counts}")
    figure.supxlabel(f"Black segments are matched rightly.\n{scenery.note}", fontsize=10)
    return figure


def write_animation(scenery: Scenery, stages: list[Stage], path: Path) -> None:
    """A GIF with a frame for each stage."""
    frames = [_animation_frame(scenery, stage, number) for number, stage in enumerate(stages)]
    durations = [_PAUSE if number in (0, len(frames) - 1) else _MILLISECONDS for number in range(len(frames))]
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=durations, loop=0)


def _animation_frame(scenery: Scenery, stage: Stage, number: int) -> Image.Image:
    figure = Figure(figsize=(5.6, 6.2), dpi=85)
    ax = figure.add_axes((0.03, 0.07, 0.94, 0.84))
    _lines(ax, scenery.data.mean(axis=1)[stage.arcs], _ARC, "arc", width=0.8)
    _match(ax, scenery, stage)
    _lines(ax, scenery.data[stage.deleted], _DELETED, "deleted")
    _lines(ax, scenery.data[stage.reinstated], _REINSTATED, "reinstated", width=3)
    _frame(ax, scenery, f"Simulated segments, round {number} ({stage.name})\n{stage.counts}")
    figure.legend(loc="lower center", ncols=5, frameon=False, fontsize=9, columnspacing=1.2)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return (
        Image.fromarray(np.asarray(canvas.buffer_rgba()))
        .convert("RGB")
        .quantize(128, Image.Quantize.FASTOCTREE)
    )


def _match(ax: Axes, scenery: Scenery, stage: Stage) -> None:
    _lines(ax, scenery.data[stage.kept & ~stage.right], _WRONG, "wrong")
    _lines(ax, scenery.data[stage.right], _RIGHT, "right")


def _lines(ax: Axes, segments: Floats, colour: str, label: str = "", width: float = 1.8) -> None:
    ax.add_collection(LineCollection(list(segments), colors=colour, linewidths=width, label=label))


def _frame(ax: Axes, scenery: Scenery, title: str) -> None:
    """The same square of ground in every panel."""
    ends = np.concatenate([scenery.data, scenery.map]).reshape(-1, 2)
    (x, y), half = (ends.min(axis=0) + ends.max(axis=0)) / 2, 0.52 * np.ptp(ends, axis=0).max()
    ax.set(xlim=(x - half, x + half), ylim=(y - half, y + half), aspect="equal", xticks=[], yticks=[])
    ax.set_title(title, fontsize=11)
