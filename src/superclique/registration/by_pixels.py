"""Register images to a map by the pixels under its lines."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..io.frame import Frame
from ..io.rasters import Raster
from ..pose.warp import Warp
from ..progress import Progress
from ..radar.pictures import Upright, pixel_size
from ..segments.linework import Linework
from ..segments.ordered import Ordered
from .by_lines import register_lines
from .lines.scene import scene_of
from .lines.ties import curved_through_ties, through_ties
from .pixels.attitude import Attitude
from .pixels.job import Job
from .pixels.pieces import Drawing
from .pixels.seed import BENT_REACH, Seed, find_seed
from .pixels.single import grown
from .pixels.source import Source
from .types import PoseEvidence, Registered, Registration, Search, Unregistered
from .verdict import ENOUGH

_HEDGE = 4.5  # metres: in cells of this side, a hedge or a street is one or two wide
_WIDEST_VOTE = 400  # cells
_NEAR_A_TIE = 4.0  # cells, by which a point that was picked by eye may be off
_AROUND_A_GUESS = 30.0  # cells
_CHOSEN_GUESS = 10.0  # nats: a guess from a wider search was chosen for fitting this very image


@dataclass(frozen=True, eq=False)
class Image:
    """One date: its pixels, the map's `lines` in its `frame`, and where to look.

    `extracted` gives the image's own segments. It is called only where the pixels cannot find the pose.
    """

    raster: Raster
    lines: Linework
    frame: Frame
    search: Search
    extracted: Callable[[], Floats]


def register_images(
    images: Sequence[Image], executor: Executor | None = None, progress: Progress | None = None
) -> list[Registration]:
    """Register images of one place to one map."""
    drawings: dict[Linework, Drawing] = {}
    found = []
    for image in images:
        if not isinstance(image.raster, Raster):
            executor, progress = image.raster.executor, image.raster.progress
            image = replace(image, raster=image.raster.raster)
        picture = Upright.of(image.raster)
        attitude = Attitude.of(picture, image.frame.shared)
        if image.lines not in drawings:
            drawings[image.lines] = Drawing(
                Warp(attitude.map).inverse(image.lines.segments), image.lines.width
            )
        search = replace(image.search, ground=image.search.ground @ attitude.map[:, :2])
        cell = round(np.fmax(_HEDGE / pixel_size(image.raster), 1))
        job = Job(Source(picture, executor, progress), drawings[image.lines], search, cell)
        seed = _seed(image, job, attitude)
        found.append(attitude.registration(grown(job, seed) if isinstance(seed, Seed) else seed))
    return found


def _tied_seed(job: Job, attitude: Attitude) -> Seed | Unregistered:
    """The best outcome of votes around each warp that the tie points propose."""
    assert job.search.ties is not None
    ties = np.stack([Warp(attitude.data).inverse(job.search.ties[:, 0]), job.search.ties[:, 1]], axis=1)
    starts = through_ties(ties)
    if job.may_bend:
        starts += curved_through_ties(ties, (np.zeros(2), job.source.size), job.cell * starts[0].scale)
    reach = min(job.search.reach / starts[0].scale, _WIDEST_VOTE * job.cell)
    # Where a start misses the ties, no shift of it can fit more than a part of the image.
    misses = [np.abs(start(ties[:, 0]) - ties[:, 1]).max() / (job.cell * start.scale) for start in starts]
    starts = [start for start, miss in zip(starts, misses, strict=True) if miss <= min(misses) + _NEAR_A_TIE]
    outcomes = (find_seed(job, start, reach, np.log(len(starts))) for start in starts)
    return max(outcomes, key=lambda outcome: outcome.evidence)


def _seed(image: Image, job: Job, attitude: Attitude) -> Seed | Unregistered:
    """The pixels vote where the pose is nearly known. Elsewhere the image's lines must propose one."""
    search, voted = job.search, None
    if not search.turns and search.reach <= _WIDEST_VOTE * job.cell:
        voted = find_seed(job, Warp(), search.reach)
        if search.reach <= BENT_REACH * job.cell or voted.evidence >= ENOUGH:
            return voted
    if search.ties is not None and isinstance(tied := _tied_seed(job, attitude), Seed):
        return tied
    scene = scene_of(Ordered.of(image.extracted()).segments, Ordered.of(image.lines.segments).segments)
    by_lines = attitude.inverse.registration(register_lines(scene, image.search))
    if isinstance(by_lines, Registered):
        return Seed(
            PoseEvidence(by_lines.warp, by_lines.evidence, 0.0, by_lines.evidence, np.zeros(2)), job.cell
        )
    # A vote around one pose cannot see that pose's distant rivals.
    if voted or by_lines.verdict == "ambiguous" or not by_lines.guesses:
        return by_lines
    guess = by_lines.guesses[0].warp
    voted = find_seed(job, guess, min(_AROUND_A_GUESS * job.cell, search.reach / guess.scale), _CHOSEN_GUESS)
    return voted if isinstance(voted, Seed) else by_lines
