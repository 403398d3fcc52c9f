"""Registering the dates of a series: each on its own, and those that are too faint for that together."""

from dataclasses import replace

import numpy as np

from ...arrays import Floats
from ...compute import cores
from ...io.crs import reproject
from ...io.frame import Frame
from ...io.tiles import run_tasks
from ...pose.fit import Stiffness
from ...pose.warp import Warp
from ..types import Registered, Registration
from .dates import UprightDate
from .growth import grown
from .job import ImageJob
from .links import Link, link
from .pool import DateMean, Member
from .seed import BEYOND_DOUBT, Seed
from .source import PixelSource
from .starts import needs_no_lines, seed_of, voted_seed
from .tied import register_by_ties
from .transfer import Transfer, matrix_through

# Judgements, unless a source is given.
_FIRST = 2  # one of each pass
_MOST_LEADERS = 4  # dates on which the faint ones are tried: a pass may only link to its own kind


def each_alone(dates: list[UprightDate]) -> list[Registration]:
    """The dates of one grid mostly bend alike, so the first ones choose a stiffness for the others."""
    # With an executor, the first dates' tiles are its tasks, and then the other dates are.
    first = (
        _side_by_side(dates[:_FIRST])
        if not dates[0].job.source.executor
        else list(map(_registered, dates[:_FIRST]))
    )
    chosen: dict[Frame, list[Stiffness]] = {}
    for date, own in zip(dates, first, strict=False):
        if isinstance(own, Registered):
            chosen.setdefault(date.image.frame, []).append(own.stiffness)
    others = [_starting_from(date, chosen.get(date.image.frame, [])) for date in dates[_FIRST:]]
    return first + _side_by_side(others)


def _starting_from(date: UprightDate, chosen: list[Stiffness]) -> UprightDate:
    """The date with a usual stiffness that allows the largest and the shortest of the chosen bends."""
    largest = max(chosen, key=lambda each: each.amplitude, default=date.job.usual)
    usual = replace(largest, length=min(each.length for each in (largest, *chosen)))
    return replace(date, job=replace(date.job, usual=usual))


def _side_by_side(dates: list[UprightDate]) -> list[Registration]:
    """Each date as one task, unless it needs its lines, or its tiles would keep more workers busy."""
    held = all(date.image.raster.held is not None for date in dates)
    if len(dates) < (2 if held else max(cores(), 2)) or not all(needs_no_lines(date.job) for date in dates):
        return list(map(_registered, dates))
    source = dates[0].job.source
    jobs = [replace(date.job, source=PixelSource(date.picture)) for date in dates]
    return run_tasks(_by_votes, jobs, source.executor, source.progress, "registering dates")


def _by_votes(job: ImageJob) -> Registration:
    seed = voted_seed(job)
    return grown(job, seed) if isinstance(seed, Seed) else seed


def carried(dates: list[UprightDate], alone: list[Registration]) -> list[Registration]:
    """Lay each faint date on a plain one, or else register the faint ones as one picture."""
    faint = {
        k for k, each in enumerate(alone) if each.verdict != "registered" or each.evidence < BEYOND_DOUBT
    }
    found, leaders = list(alone), sorted(range(len(dates)), key=lambda k: (k in faint, -alone[k].evidence))
    led: set[int] = set()
    for leader in leaders[:_MOST_LEADERS]:
        others = () if leader in led else sorted(faint - led - {leader})
        links = {k: each for k in others if (each := _linked(dates[leader], dates[k]))}
        if not links:
            continue
        lead = _pooled(dates[leader], list(links.values())) if leader in faint else alone[leader]
        led |= {leader, *links}
        if isinstance(lead, Registered):
            found[leader] = lead
            for k, each in links.items():
                found[k] = _following(lead, each, _same_ground(dates[leader], dates[k])[1])
    return found


def _registered(date: UprightDate) -> Registration:
    job, seed = date.job, seed_of(date)
    if isinstance(seed, Seed):
        return grown(job, seed)
    ties = job.search.ties
    return register_by_ties(job, ties) if len(ties) and seed.verdict == "failed" else seed


def _pooled(leader: UprightDate, links: list[Link]) -> Registration:
    pool = DateMean((Member(leader.picture, np.eye(2, 3)), *(each.member for each in links)))
    return _registered(
        replace(leader, job=replace(leader.job, source=replace(leader.job.source, picture=pool)))
    )


def _linked(leader: UprightDate, date: UprightDate) -> Link | None:
    """Each of the two may lie as far from the map as the search reaches."""
    job, matrix = leader.job, _same_ground(leader, date)[0]
    if not np.isfinite(matrix).all():
        return None
    return link(job.source, Member(date.picture, matrix), 2 * job.search.reach, job.cell)


def _same_ground(leader: UprightDate, date: UprightDate) -> tuple[Floats, Floats]:
    """The matrices from the leader's upright pixels to the date's, and from its map's plane to the date's."""
    ours, theirs, size = leader.image.frame, date.image.frame, leader.job.source.size

    def move(xy: Floats) -> Floats:
        own = reproject(ours.work_to_data(leader.picture.to_pixels(xy)), ours.data.crs, theirs.data.crs)
        return Warp(date.to_stored.data).inverse(theirs.data_to_work(own))

    matrix = np.eye(2, 3) if ours is theirs else matrix_through(move, size)
    return matrix, matrix if ours.shared else np.eye(2, 3)


def _following(lead: Registered, found: Link, plane: Floats) -> Registration:
    """The leader's registration for a date that is linked to it, with the link's error too."""
    variance = (found.error * lead.warp.scale) ** 2
    coverage = replace(lead.coverage, error=np.sqrt(lead.coverage.error**2 + variance))
    own = replace(lead, coverage=coverage, accuracy=lead.accuracy.plus(variance))
    return Transfer(found.member.matrix, plane).registration(
        replace(own, evidence=min(lead.evidence, found.evidence))
    )
