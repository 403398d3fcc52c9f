"""The grouping paper's hedge experiment, on simulated segments with the paper's counts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..engine.grouping import graph_of
from ..engine.relax import Relaxed, Settings, relax
from ..io.paths import PathLike
from ..io.spreadsheet import write_csv
from ..io.staging import whole_folder
from ..plot.grouping import Scenery, Stage, draw_panels, write_animation
from ..progress import Progress
from ..relations.neighbours import segment_grouping
from .attributes import segment_scores
from .clutter import MOST_TRIALS
from .results import SETTINGS, check_folder, described, mean_with_band, write_settings
from .simulate import LineScene, simulate_lines, simulate_radar
from .simulate.damage import check_range

NAMES = ("panels.png", "rounds.gif", "counts.csv", "trials.csv", SETTINGS)
NOTICE = "The paper's own image and map are not available. These segments are simulated, with its counts."
# The counts that the paper gives.
PAPER = {
    "segments": 95,
    "map lines": 30,
    "with a partner": 23,
    "right at the start": 20,
    "right at the end": 19,
    "clutter left": 17,
    "deleted": 59,
}
# With this damage, length and orientation alone get about 20 of the 23 right, as in the paper.
_DAMAGE = {"trim": 0.05, "noise": 1.0, "shift": 0.0}
# A fine sensor, and ground on which every segment stands: the picture only illustrates the scene.
_IMAGE: dict[str, Any] = {
    "pixel": 3.0,
    "width": 1.6,
    "contrast": 6.0,
    "removed": 0.0,
    "unmapped": 0.0,
    "shift": 0.0,
}


@dataclass(frozen=True)
class Counts:
    """The paper's counts beside those of the scene that is drawn and of all `trials`."""

    table: pd.DataFrame
    trials: pd.DataFrame

    def __str__(self) -> str:
        return f"{self.table.round(1).to_string(index=False)}\n{NOTICE}"


def grouping_experiment(
    folder: PathLike,
    *,
    trials: int = 100,
    seed: int = 0,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Counts:
    """Repeat the grouping paper's experiment: group and match lines among clutter, without the warp.

    Parameters
    ----------
    folder : path
        Where the tables go, and the pictures of the first scene.
    trials : int
        The number of scenes, at least 2.
    seed : int
        The same seed gives the same figures.
    overwrite : bool
        Whether earlier results may be replaced.
    progress : callable, optional
        Called as ``progress(stage, done, total)``.

    Returns
    -------
    Counts
        The `table` of the paper's counts beside those measured, and the counts of all `trials`.

    References
    ----------
    The grouping paper, on integrating perceptual grouping with relational matching: see docs/method.md.

    Examples
    --------
    >>> import superclique
    >>> len(superclique.grouping_experiment("grouping", trials=2).trials)
    2
    """
    check_range("trials", trials, 2, MOST_TRIALS, whole=True)
    check_range("seed", seed, 0, whole=True)
    check_folder(folder, NAMES, overwrite)
    seeds, rows = range(int(seed) * MOST_TRIALS, int(seed) * MOST_TRIALS + int(trials)), []
    for each in seeds:
        rows.append({"seed": each} | _counts(*_run(each)))
        if progress is not None:
            progress("running trials", len(rows), len(seeds))
    table = pd.DataFrame(rows)
    means = mean_with_band(table.melt("seed", var_name="count", value_name="mean"), ["count"], ["mean"])
    means.insert(1, "paper", list(PAPER.values()))
    means.insert(2, "drawn", [rows[0][name] for name in PAPER])

    scene, stages = _run(seeds[0])
    scenery = Scenery(scene.data, scene.map, *_picture(scene, seeds[0]), NOTICE)
    with whole_folder(folder, NAMES, overwrite=overwrite) as stage:
        write_csv(table, stage / "trials.csv")
        write_csv(means, stage / "counts.csv")
        draw_panels(scenery, stages[0], stages[-1]).savefig(stage / "panels.png")
        write_animation(scenery, stages, stage / "rounds.gif")
        write_settings(
            stage, described("grouping", {"trials": len(seeds), "seed": int(seed), "note": NOTICE})
        )
    return Counts(means, table)


def _run(seed: int) -> tuple[LineScene, list[Stage]]:
    """A scene and its stages: first the paper's start, where every segment takes its nearest map line."""
    scene = simulate_lines(PAPER["map lines"], seed=seed, **_DAMAGE)
    unary = segment_scores(scene.data, scene.map, scene.truth)
    data, model = segment_grouping(scene.data), segment_grouping(scene.map)
    start, result = relax(unary, data, model, settings=Settings(method="nearest")), relax(unary, data, model)
    return scene, _replay(start, scene) + _replay(result, scene)[1:]


def _replay(result: Relaxed, scene: LineScene) -> list[Stage]:
    kept, labels, stages = np.ones(len(scene.data), bool), np.full(len(scene.data), -1), []
    rows, partners = scene.truth.T
    for step in result.history:
        kept[step.deleted], kept[step.reinstated], labels[step.relabelled] = False, True, step.labels
        right = np.zeros_like(kept)
        right[rows] = kept[rows] & (labels[rows] == partners)
        arcs = graph_of(result.groupings[0], kept)[0]
        stages.append(Stage(step.stage, kept.copy(), right, step.deleted, step.reinstated, arcs))
    return stages


def _counts(scene: LineScene, stages: list[Stage]) -> dict[str, int]:
    """As in the paper, "clutter left" is whatever stays in the graph without being right."""
    first, last = stages[0], stages[-1]
    sizes = len(scene.data), len(scene.map), len(scene.truth)
    outcome = first.right.sum(), last.right.sum(), (last.kept & ~last.right).sum(), (~last.kept).sum()
    return dict(zip(PAPER, map(int, sizes + outcome), strict=True))


def _picture(scene: LineScene, seed: int) -> tuple[Floats, Floats]:
    """A radar image's power, and the coordinates (2, 2) of its top left and bottom right corners."""
    image = simulate_radar(scene.data, seed=seed, **_IMAGE).image
    return image.power(), image.to_coordinates(np.array([(0, 0), image.shape[::-1]], float))
