"""What each round of the pairing changed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Ints
from ..relations.groups import GROUPINGS
from .overlaps import Overlaps


@dataclass(frozen=True)
class PairingRound:
    """The data's segments that one round `deleted`, `reinstated`, `relabelled` and `regrouped`.

    `labels` are the map segments that the relabelled ones now have, or -1. `groupings` says of the regrouped
    ones whether each is now "single", "cut", "joined" or "merged". Replaying the rounds from "all kept,
    single and unlabelled" gives every state in turn. `stage` is "unary" or "relational", and `objective` is
    the labels' score in nats against "all is clutter", under that round's parameters.
    """

    stage: str
    objective: float
    deleted: Ints
    reinstated: Ints
    relabelled: Ints
    labels: Ints
    regrouped: Ints
    groupings: tuple[str, ...]


def partners(overlaps: Overlaps, own: Ints, count: int) -> Ints:
    """For each of `count` segments, its longest claimed row, or -1; `own` is the segment of each row."""
    rows, longest = np.flatnonzero(overlaps.claimed), np.full(count, -1)
    rows = rows[np.lexsort((overlaps.length[rows], own[rows]))]
    last = rows[np.diff(own[rows], append=-1) != 0]
    longest[own[last]] = last
    return longest


def history_of(rounds: Sequence[Overlaps], count: int) -> tuple[PairingRound, ...]:
    """From the overlaps of `count` data segments after each round."""
    history, kept, labels, groupings = [], np.ones(count, bool), np.full(count, -1), np.zeros(count, int)
    for overlaps in rounds:
        row = partners(overlaps, overlaps.data, count)
        was, before, grouped = kept, labels, groupings
        kept, labels, groupings = (
            row >= 0,
            np.append(overlaps.model, -1)[row],
            np.append(overlaps.grouping, 0)[row],
        )
        relabelled, regrouped = np.flatnonzero(labels != before), np.flatnonzero(groupings != grouped)
        once = np.flatnonzero(overlaps.claimed)[
            np.unique(overlaps.route[overlaps.claimed], return_index=True)[1]
        ]
        history.append(
            PairingRound(
                stage="relational" if overlaps.relations.any() else "unary",
                # An arc is in the supercliques of both its lines, so each counts it half.
                objective=float((overlaps.unary + overlaps.relations / 2)[once].sum()),
                deleted=np.flatnonzero(kept < was),
                reinstated=np.flatnonzero(kept > was),
                relabelled=relabelled,
                labels=labels[relabelled],
                regrouped=regrouped,
                groupings=tuple(GROUPINGS[k] for k in groupings[regrouped]),
            )
        )
    return tuple(history)
