"""Registering the dates of a series: each on its own, and those that are too faint for that together."""

from dataclasses import replace

import numpy as np

from ...arrays import Floats
from ...io.crs import reproject
from ...io.frame import Frame
from ...pose.fit import Stiffness
from ...pose.warp import Warp
from ..types import Registered, Registration
from .dates import Date
from .growth import grown
from .links import Link, link
from .pool import Member, Pool
from .seed import BEYOND_DOUBT, Seed
from .starts import seed_of
from .tied import register_by_ties
from .transfer import Transfer, matrix_through

_MOST_LEADERS = 4  # dates on which the faint ones are tried: a pass may only link to its own kind


def each_alone(dates: list[Date]) -> list[Registration]:
    """The dates of one grid mostly bend alike, which saves choosing a stiffness for each."""
    found, usual = [], dict[Frame, Stiffness]()
    for date in dates:
        found.append(own := _registered(date, usual=usual.get(date.image.frame)))
        if isinstance(own, Registered):
            usual[date.image.frame] = own.stiffness
    return found


def carried(dates: list[Date], alone: list[Registration]) -> list[Registration]:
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


def _registered(date: Date, **changes: object) -> Registration:
    job = replace(date.job, **changes)  # type: ignore[arg-type]
    seed = seed_of(replace(date, job=job))
    if isinstance(seed, Seed):
        return grown(job, seed)
    ties = job.search.ties
    return register_by_ties(job, ties) if ties is not None and seed.verdict == "failed" else seed


def _pooled(leader: Date, links: list[Link]) -> Registration:
    pool = Pool((Member(leader.picture, np.eye(2, 3)), *(each.member for each in links)))
    return _registered(leader, source=replace(leader.job.source, picture=pool))


def _linked(leader: Date, date: Date) -> Link | None:
    """Each of the two may lie as far from the map as the search reaches."""
    job, matrix = leader.job, _same_ground(leader, date)[0]
    if not np.isfinite(matrix).all():
        return None
    return link(job.source, Member(date.picture, matrix), 2 * job.search.reach, job.cell)


def _same_ground(leader: Date, date: Date) -> tuple[Floats, Floats]:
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
