"""What `match_points` returns."""

from dataclasses import dataclass

from ..arrays import Floats, Ints


@dataclass(frozen=True, eq=False, repr=False)
class PointMatch:
    """The most probable correspondence between two point sets.

    Attributes
    ----------
    pairs : (k, 2)
        Row of the measured set and row of the model, in order of the first.
    probability : (k,)
        The posterior of each pair, which allows that the sets may be unrelated or the shift another.
    shift : (attributes,)
        measured = model + shift; 0 for the attributes that are fixed.
    false_alarms, missed
        The rows of the measured set and of the model that are in no pair.
    log_likelihood
        Eq. 7 of the point-set paper without its constant, plus the shift's log prior if it has one.
    score
        The gain in log likelihood over matching nothing.
    margin
        The lead in log likelihood over the best other shift that the global start found. Near 0, the shift
        is ambiguous, as on a lattice. NaN if no search was made.
    noise : (attributes, attributes)
        The covariance of a pair's difference, as given or as estimated.
    verdict, reason
        "matched", "ambiguous" or "failed", and why. The pairs of a failed match are only a guess.

    Examples
    --------
    >>> import superclique
    >>> match = superclique.match_points([[10, 0], [10, 3], [15, 0]], [[0, 0], [0, 3], [5, 0]], noise=0.1)
    >>> round(match.shift[0]), len(match.false_alarms)
    (10, 0)
    """

    pairs: Ints
    probability: Floats
    shift: Floats
    false_alarms: Ints
    missed: Ints
    log_likelihood: float
    score: float
    margin: float
    noise: Floats
    verdict: str
    reason: str

    def __repr__(self) -> str:
        shift = ", ".join(f"{value:.4g}" for value in self.shift)
        return (
            f"PointMatch({self.verdict}, {len(self.pairs)} pairs, {len(self.false_alarms)} false alarms, "
            f"{len(self.missed)} missed, shift ({shift}), log likelihood {self.log_likelihood:.2f})"
        )
