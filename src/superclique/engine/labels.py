"""Small operations on labellings and on beliefs in pairs."""

import numpy as np

from ..arrays import Floats, Ints, Mask
from ..compute import kernel
from .assignment import Candidates, run_starts
from .problem import Motion
from .support import Beliefs

# A judgement: a pair is beyond doubt if its probability is this near to 0 or 1.
_CERTAIN = 0.002


def nearest_labels(candidates: Candidates) -> Ints:
    """Each data node's best candidate however poor it is, or -1 if it has none."""
    chosen, rising = np.full(candidates.shape[0], -1), np.argsort(candidates.score, kind="stable")
    np.maximum.at(chosen, candidates.data[rising], np.arange(len(rising)))
    return np.append(rising, -1)[chosen]


def total_score(score: Floats, chosen: Ints, motion: Motion | None) -> float:
    return float(score[chosen[chosen >= 0]].sum()) + (motion.log_prior if motion is not None else 0.0)


def doubtful(probability: Floats) -> Mask:
    return np.abs(probability - 0.5) < 0.5 - _CERTAIN


def matched_nodes(candidates: Candidates, chosen: Ints) -> tuple[Mask, Mask]:
    """Which nodes of the data, and of the model, are in a chosen pair."""
    in_model = np.zeros(candidates.shape[1], bool)
    in_model[candidates.model[chosen[chosen >= 0]]] = True
    return chosen >= 0, in_model


def carried_over(old: Candidates, values: Floats, new: Candidates) -> Floats:
    """The values of the old candidates for the same pairs among the new ones, and 0 for other pairs."""
    carried = np.zeros(len(new))
    _look_up(Beliefs(run_starts(old.data, old.shape[0]), old.model, values), new.data, new.model, carried)
    return carried


@kernel
def _look_up(beliefs: Beliefs, data: Ints, model: Ints, believed: Floats) -> None:
    for pair, node in enumerate(data):
        for entry in range(beliefs.start[node], beliefs.start[node + 1]):
            if beliefs.label[entry] == model[pair]:
                believed[pair] = beliefs.probability[entry]
