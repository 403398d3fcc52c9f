"""Where the pixels vote: around the image's own place, or a pose that its lines propose."""

import numpy as np

from ...segments.ordered import Ordered
from ..by_lines import register_lines
from ..lines.scene import scene_of
from ..types import PoseEvidence, Registered, Unregistered
from ..verdict import ENOUGH
from .dates import UprightDate
from .job import ImageJob
from .relief import on_relief, relief_starts
from .seed import BENT_REACH, BEYOND_DOUBT, Seed, find_seed

# Judgements, unless a source is given.
_WIDEST_VOTE = 400  # cells
_AROUND_A_GUESS = 30.0  # cells
_CHOSEN_GUESS = 10.0  # nats: a guess from a wider search was chosen for fitting this very image


def seed_of(date: UprightDate) -> Seed | Unregistered:
    """The pixels vote where the pose is nearly known. Elsewhere the image's lines must propose one."""
    image, job, search = date.image, date.job, date.job.search
    near = not search.turns and search.reach <= _WIDEST_VOTE * job.cell
    if near:
        voted = voted_seed(job)
        if needs_no_lines(job) or voted.evidence >= ENOUGH:
            return voted
    scene = scene_of(Ordered.of(image.extracted()).segments, Ordered.of(image.lines.segments).segments)
    by_lines = date.to_stored.inverse.registration(register_lines(scene, image.search))
    if isinstance(by_lines, Registered):
        pose = PoseEvidence(
            on_relief(by_lines.warp, job), by_lines.evidence, 0.0, by_lines.evidence, np.zeros(2)
        )
        return Seed(pose, job.cell)
    # A vote around one pose cannot see that pose's distant rivals.
    if near or len(search.ties) or by_lines.verdict == "ambiguous" or not by_lines.guesses:
        return by_lines
    guess = on_relief(by_lines.guesses[0].warp, job)
    voted = find_seed(job, guess, min(_AROUND_A_GUESS * job.cell, search.reach / guess.scale), _CHOSEN_GUESS)
    return voted if isinstance(voted, Seed) else by_lines


def needs_no_lines(job: ImageJob) -> bool:
    """Whether the pose is so nearly known that the votes have the last word."""
    return not job.search.turns and job.search.reach <= BENT_REACH * job.cell


def voted_seed(job: ImageJob) -> Seed | Unregistered:
    """The best outcome of the votes around the image's own place."""
    outcomes = []
    for start, cost in relief_starts(job):
        outcomes.append(found := find_seed(job, start, job.search.reach, cost))
        if isinstance(found, Seed) and found.evidence >= BEYOND_DOUBT:
            break
    return max(outcomes, key=lambda outcome: outcome.evidence)
