"""Labels that take up intervals of lines, which no two may share: assignment, widened to parts of nodes.

A line that is broken in the data is several labels on one line of the model, and a line that runs on is one
label on several. So "one to one" holds along the lines, not between them.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints, Mask, totals
from ..compute import inlined, kernel
from .assignment import run_starts

# A limit: far above these odds, one minus a probability would be lost to rounding.
_LARGEST_ODDS = 1e9
_LEAST_MESSAGE = 1e-100  # so that it has a logarithm
# A judgement: a message that moves by less than this share does not wake its label's other lines.
_TOLERANCE = 3e-3
_OFFER, _ROOM, _UNUSED, _REACHED = range(4)  # the rows of `_send`'s work space


class Packing(NamedTuple):
    """Claim `k` is that of `label[k]` on a part of `line[k]`. They ascend by line, then by their ends.

    Line `l` has the claims `first[l]:first[l + 1]`. Of those,
    `before[k]` end before claim `k` starts. Label `c` has the claims
    `by_label[first_of_label[c]:first_of_label[c + 1]]`.
    """

    label: Ints
    line: Ints
    spans: Floats
    first: Ints
    before: Ints
    first_of_label: Ints
    by_label: Ints


def packing_of(label: Ints, line: Ints, spans: Floats, labels: int) -> Packing:
    """From claims with ascending (k, 2) `spans`, in shares of their lines."""
    starts, ends = (2 * line + share for share in spans.T)
    order = np.argsort(ends, kind="stable")
    label, line, starts, ends = label[order], line[order], starts[order], ends[order]
    first = run_starts(line, line.max(initial=-1) + 1)
    before = np.minimum(np.searchsorted(ends, starts, "right"), np.arange(len(line))) - first[line]
    by_label = np.argsort(label, kind="stable")
    return Packing(label, line, spans[order], first, before, run_starts(label, labels), by_label)


def overlapping(packing: Packing, probability: Floats, line: Ints, spans: Floats) -> Floats:
    """The expected number of true claims on each of some other spans, given each label's probability."""
    starts, ends = (2 * packing.line + share for share in packing.spans.T)
    believed, by_start = probability[packing.label], np.argsort(starts, kind="stable")
    begun = np.r_[0, np.cumsum(believed[by_start])][np.searchsorted(starts[by_start], 2 * line + spans[:, 1])]
    return begun - np.r_[0, np.cumsum(believed)][np.searchsorted(ends, 2 * line + spans[:, 0], "right")]


@dataclass(frozen=True, eq=False)
class Vacancies:
    """For each claim, the probability that its interval is left to it by the other labels."""

    packing: Packing
    messages: Floats

    @classmethod
    def of(cls, packing: Packing) -> "Vacancies":
        return cls(packing, np.ones(len(packing.label)))

    @property
    def by_label(self) -> Floats:
        """What the competition adds to each label's log odds."""
        return totals(self.packing.label, np.log(self.messages), len(self.packing.first_of_label) - 1)

    def propagated(self, score: Floats, sweeps: int) -> "Vacancies":
        """By belief propagation, where a set of labels is as likely as the exponential of its total score.

        Each line is summed exactly, so the result is exact where labels and lines form no loop.
        """
        messages = self.messages.copy()
        _propagate(self.packing, np.exp(score), messages, sweeps)
        return Vacancies(self.packing, messages)


@kernel
def pack_greedily(packing: Packing, order: Ints) -> Mask:
    """Which labels are chosen, if each in `order` is taken unless it overlaps one that was."""
    chosen = np.zeros(len(packing.first_of_label) - 1, np.bool_)
    latest, earlier = np.full(len(packing.first), -1), np.full(len(packing.label), -1)
    for label in order:
        claims = packing.by_label[packing.first_of_label[label] : packing.first_of_label[label + 1]]
        free = True
        for k in claims:
            other = latest[packing.line[k]]
            while free and other >= 0:
                ours, theirs = packing.spans[k], packing.spans[other]
                free, other = ours[0] >= theirs[1] or ours[1] <= theirs[0], earlier[other]
        chosen[label] = free
        for k in claims[: len(claims) if free else 0]:
            earlier[k], latest[packing.line[k]] = latest[packing.line[k]], k
    return chosen


@kernel
def _propagate(packing: Packing, odds: Floats, messages: Floats, sweeps: int) -> None:
    lines, most = len(packing.first) - 1, 0
    for line in range(lines):
        most = max(most, packing.first[line + 1] - packing.first[line])
    awake, work = np.ones(lines, np.bool_), np.zeros((4, most + 1))
    for _ in range(sweeps):
        for line in range(lines):
            if awake[line] and packing.first[line + 1] > packing.first[line] + 1:
                _send(packing, line, odds, messages, awake, work)
            awake[line] = False


@inlined
def _send(packing: Packing, line: int, odds: Floats, messages: Floats, awake: Mask, work: Floats) -> None:
    """Sum over the sets of claims on one line that do not overlap, in ratios that cannot overflow.

    Among the claims up to n, `unused[n]` is the probability that n is not taken, and `room[n]` that none in
    its way is. Going back, `reached[n]` is the probability that no later claim is in the way of the first n.
    """
    first, count = packing.first[line], packing.first[line + 1] - packing.first[line]
    for n in range(count):
        label = packing.label[first + n]
        offer, room = odds[label], 1.0
        for place in range(packing.first_of_label[label], packing.first_of_label[label + 1]):
            offer *= 1.0 if packing.by_label[place] == first + n else messages[packing.by_label[place]]
        for rival in range(packing.before[first + n], n):
            room *= work[_UNUSED, rival]
        offer = min(offer, _LARGEST_ODDS)
        work[_OFFER, n], work[_ROOM, n], work[_UNUSED, n] = offer, room, 1 / (1 + offer * room)
        work[_REACHED, n] = 0.0
    work[_REACHED, count] = 1.0
    for n in range(count - 1, -1, -1):
        k, passed = first + n, work[_REACHED, n + 1] * work[_UNUSED, n]
        vacant = passed * work[_ROOM, n]
        taken = vacant * work[_OFFER, n]
        work[_REACHED, n] += passed
        work[_REACHED, packing.before[k]] += taken
        message = min(max(vacant / max(1 - taken, 0.1 / _LARGEST_ODDS), _LEAST_MESSAGE), 1.0)
        if abs(message - messages[k]) > _TOLERANCE * message:
            messages[k], label = message, packing.label[k]
            for place in range(packing.first_of_label[label], packing.first_of_label[label + 1]):
                awake[packing.line[packing.by_label[place]]] = True
