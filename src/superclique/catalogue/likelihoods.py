"""What a query says about the hypotheses, before any prior."""

from dataclasses import dataclass

from ..arrays import Floats, Ints

KINDS = ("both", "peaks", "correlation")


@dataclass(frozen=True, eq=False)
class Likelihoods:
    """One query's log likelihood under each of the `hypotheses` considered and under "none of these".

    The two share an arbitrary constant. `points` are the query's, and `shifts` (hypotheses, attributes) carry
    each hypothesis onto them. Chips also have a `correlation` with each hypothesis.
    """

    hypotheses: Ints
    log_likelihood: Floats
    log_none: float
    points: Floats
    shifts: Floats
    correlation: Floats | None = None
