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

# Above these odds, one minus a probability would be lost to rounding.
_LARGEST_ODDS = 1e9
# A message that moves by less than this, in nats, does not wake its label's other lines.
_TOLERANCE = 3e-3


class Packing(NamedTuple):
    """Claim `k` is that of `label[k]` on a part of `line[k]`. They ascend by line, then by their ends.

    Line `l` has the claims `first[l]:first[l + 1]`, and `by_start` lists the same by their starts. Of those,
    `before[k]` end before claim `k` starts, and `after[k]` start after it ends. Label `c` has the claims
    `by_label[first_of_label[c]:first_of_label[c + 1]]`.
    """

    label: Ints
    line: Ints
    spans: Floats
    first: Ints
    by_start: Ints
    before: Ints
    after: Ints
    first_of_label: Ints
    by_label: Ints


def packing_of(label: Ints, line: Ints, spans: Floats, labels: int) -> Packing:
    """From claims with ascending (k, 2) `spans`, in shares of their lines."""
    starts, ends = (2 * line + share for share in spans.T)
    order = np.argsort(ends, kind="stable")
    label, line, starts, ends = label[order], line[order], starts[order], ends[order]
    first, by_start = run_starts(line, line.max(initial=-1) + 1), np.argsort(starts, kind="stable")
    before = np.minimum(np.searchsorted(ends, starts, "right"), np.arange(len(line))) - first[line]
    after = first[line + 1] - np.searchsorted(starts[by_start], ends, "right")
    by_label = np.argsort(label, kind="stable")
    return Packing(
        label, line, spans[order], first, by_start, before, after, run_starts(label, labels), by_label
    )


def overlapping(packing: Packing, probability: Floats, line: Ints, spans: Floats) -> Floats:
    """The expected number of true claims on each of some other spans, given each label's probability."""
    starts, ends = (2 * packing.line + share for share in packing.spans.T)
    believed, by_start = probability[packing.label], packing.by_start
    begun = np.r_[0, np.cumsum(believed[by_start])][np.searchsorted(starts[by_start], 2 * line + spans[:, 1])]
    return begun - np.r_[0, np.cumsum(believed)][np.searchsorted(ends, 2 * line + spans[:, 0], "right")]


@dataclass(frozen=True, eq=False)
class Vacancies:
    """For each claim, the log probability that its interval is left to it by the other labels."""

    packing: Packing
    messages: Floats

    @classmethod
    def of(cls, packing: Packing) -> "Vacancies":
        return cls(packing, np.zeros(len(packing.label)))

    @property
    def by_label(self) -> Floats:
        """What the competition adds to each label's log odds."""
        return totals(self.packing.label, self.messages, len(self.packing.first_of_label) - 1)

    def propagated(self, score: Floats, sweeps: int) -> "Vacancies":
        """By belief propagation, where a set of labels is as likely as the exponential of its total score.

        Each line is summed exactly, so the result is exact where labels and lines form no loop.
        """
        messages = self.messages.copy()
        _propagate(self.packing, score + self.by_label, messages, sweeps)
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
def _propagate(packing: Packing, belief: Floats, messages: Floats, sweeps: int) -> None:
    lines, most = len(packing.first) - 1, 0
    for line in range(lines):
        most = max(most, packing.first[line + 1] - packing.first[line])
    awake, work = np.ones(lines, np.bool_), np.zeros((3, most + 1))
    for _ in range(sweeps):
        for line in range(lines):
            if awake[line] and packing.first[line + 1] > packing.first[line] + 1:
                _send(packing, line, belief, messages, awake, work)
            awake[line] = False


@inlined
def _send(packing: Packing, line: int, belief: Floats, messages: Floats, awake: Mask, work: Floats) -> None:
    """Sum over the sets of claims on one line that do not overlap, from the left and from the right."""
    first, count = packing.first[line], packing.first[line + 1] - packing.first[line]
    offer, left, right = work[0], work[1], work[2]
    for n in range(count):
        offer[n] = min(belief[packing.label[first + n]] - messages[first + n], np.log(_LARGEST_ODDS))
    for n in range(count):
        left[n + 1] = np.logaddexp(left[n], offer[n] + left[packing.before[first + n]])
        k = packing.by_start[first + count - 1 - n]
        right[n + 1] = np.logaddexp(right[n], offer[k - first] + right[packing.after[k]])
    for k in range(first, first + count):
        label, vacant = packing.label[k], left[packing.before[k]] + right[packing.after[k]] - left[count]
        message = min(vacant - np.log(max(-np.expm1(vacant + offer[k - first]), 0.1 / _LARGEST_ODDS)), 0.0)
        if abs(message - messages[k]) > _TOLERANCE:
            belief[label] += message - messages[k]
            messages[k] = message
            for place in range(packing.first_of_label[label], packing.first_of_label[label + 1]):
                awake[packing.line[packing.by_label[place]]] = True
