"""Where the pixels vote: around the image's own place, or a pose that its lines propose."""

from collections.abc import Iterable

import numpy as np

from ...pose.warp import Warp
from ...segments.ordered import Ordered
from ..by_lines import register_lines
from ..lines.scene import scene_of
from ..types import PoseEvidence, Registered, Unregistered
from ..verdict import ENOUGH
from .dates import Date
from .job import Job
from .relief import on_relief, relief_starts
from .seed import BENT_REACH, BEYOND_DOUBT, Seed, find_seed

_WIDEST_VOTE = 400  # cells
_AROUND_A_GUESS = 30.0  # cells
_CHOSEN_GUESS = 10.0  # nats: a guess from a wider search was chosen for fitting this very image


def seed_of(date: Date) -> Seed | Unregistered:
    """The pixels vote where the pose is nearly known. Elsewhere the image's lines must propose one."""
    image, job, search = date.image, date.job, date.job.search
    near = not search.turns and search.reach <= _WIDEST_VOTE * job.cell
    if near:
        voted = _best(_near_seeds(job))
        if search.reach <= BENT_REACH * job.cell or voted.evidence >= ENOUGH:
            return voted
    scene = scene_of(Ordered.of(image.extracted()).segments, Ordered.of(image.lines.segments).segments)
    by_lines = date.to_stored.inverse.registration(register_lines(scene, image.search))
    if isinstance(by_lines, Registered):
        pose = PoseEvidence(
            on_relief(by_lines.warp, job), by_lines.evidence, 0.0, by_lines.evidence, np.zeros(2)
        )
        return Seed(pose, job.cell)
    # A vote around one pose cannot see that pose's distant rivals.
    if near or search.ties is not None or by_lines.verdict == "ambiguous" or not by_lines.guesses:
        return by_lines
    guess = on_relief(by_lines.guesses[0].warp, job)
    voted = find_seed(job, guess, min(_AROUND_A_GUESS * job.cell, search.reach / guess.scale), _CHOSEN_GUESS)
    return voted if isinstance(voted, Seed) else by_lines


def _near_seeds(job: Job) -> Iterable[Seed | Unregistered]:
    search = job.search
    for start, cost in relief_starts(job, search.relief, search.reach) if search.relief else [(Warp(), 0.0)]:
        yield (found := find_seed(job, start, search.reach, cost))
        if isinstance(found, Seed) and found.evidence >= BEYOND_DOUBT:
            return


def _best(outcomes: Iterable[Seed | Unregistered]) -> Seed | Unregistered:
    return max(outcomes, key=lambda outcome: outcome.evidence)
