"""Bayes' rule over hypotheses and classes (eq. 3 of the point-set paper), and the result that holds it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..arrays import Floats, Ints
from ..errors import InputError
from ..points.checks import as_numbers
from ..points.result import PointMatch
from .likelihoods import Likelihoods
from .point_sets import PointSets

Priors = Mapping[Any, float] | ArrayLike


def hypothesis_priors(priors: Priors | None, classes: NDArray[Any], class_of: Ints) -> Floats:
    """P(H) for each hypothesis, from a weight for each or for each class. Classes are equal by default."""
    if priors is None:
        priors = dict.fromkeys(classes.tolist(), 1.0)
    if isinstance(priors, Mapping):
        if odd := set(priors) ^ set(classes.tolist()):
            raise InputError(f"priors must name every class and no other; look at {sorted(map(str, odd))}")
        by_class = as_numbers([priors[name] for name in classes.tolist()], "priors")
        weights: Floats = (by_class / np.bincount(class_of))[class_of]
    else:
        weights = as_numbers(priors, "priors")
    if weights.shape != class_of.shape:
        raise InputError(
            f"priors must be a dict by class, or {len(class_of)} weights, one for each hypothesis"
        )
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0):
        raise InputError("priors must be finite and not negative, and one must be above 0")
    return weights / weights.sum()


class QueryPosterior(NamedTuple):
    """One query's `probability` over the `hypotheses` considered, and what is known of the best one."""

    hypotheses: Ints
    probability: Floats
    log_bayes_factor: float
    best: int
    points: Floats
    shift: Floats
    correlation: float


def posterior(likelihoods: Likelihoods, priors: Floats) -> QueryPosterior:
    joint = likelihoods.log_likelihood + np.log(priors[likelihoods.hypotheses])
    top = int(joint.argmax())
    relative = np.exp(joint - joint[top])
    return QueryPosterior(
        likelihoods.hypotheses,
        relative / relative.sum(),
        log_bayes_factor=float(joint[top] + np.log(relative.sum()) - likelihoods.log_none),
        best=int(likelihoods.hypotheses[top]),
        points=likelihoods.points,
        shift=likelihoods.shifts[top].copy(),
        correlation=np.nan if likelihoods.correlation is None else likelihoods.correlation[top],
    )


@dataclass(frozen=True, eq=False, repr=False)
class Classification:
    """What a catalogue makes of some queries. Arrays have a row for each query.

    Attributes
    ----------
    labels, probability
        The most probable class, and the probability that it is right, which allows for `none`.
    classes, class_probability
        The sorted classes, and (queries, classes) probabilities given that the query is in the catalogue.
    none
        The probability that the query is none of these.
    hypotheses, poses
        The most probable single hypothesis, as its number in the catalogue, and its pose label (or None).
    shifts, correlation
        What carries that hypothesis onto the query; and their correlation, if they are chips, or else NaN.

    Examples
    --------
    >>> import superclique
    >>> shapes = [[[0, 0], [4, 0], [4, 3], [9, 1]], [[0, 0], [0, 7], [2, 2], [5, 8]]]
    >>> catalogue = superclique.Catalogue(shapes, ["tank", "lorry"], noise=0.1)
    >>> found = catalogue.classify(shapes)
    >>> found.labels.tolist(), found.class_probability.shape
    (['tank', 'lorry'], (2, 2))
    """

    labels: NDArray[Any]
    probability: Floats
    classes: NDArray[Any]
    class_probability: Floats
    none: Floats
    hypotheses: Ints
    poses: NDArray[Any] | None
    shifts: Floats
    correlation: Floats
    _posteriors: list[QueryPosterior]
    _sets: PointSets

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return f"Classification(labels={self.labels}, probability={self.probability.round(3)})"

    @property
    def verdicts(self) -> NDArray[Any]:
        """For each query "matched"; "ambiguous" if no class is likelier than not; "failed" if `none` is."""
        return np.where(self.none > 0.5, "failed", np.where(self.probability > 0.5, "matched", "ambiguous"))

    def columns(self) -> dict[str, Any]:
        """The main figures for each query, ready for `pandas.DataFrame`.

        Returns
        -------
        dict
            The arrays `label`, `probability`, `none`, `hypothesis`, `pose` (or None) and `correlation`.

        Examples
        --------
        >>> import pandas, superclique
        >>> shapes = [[[0, 0], [4, 0], [4, 3], [9, 1]], [[0, 0], [0, 7], [2, 2], [5, 8]]]
        >>> catalogue = superclique.Catalogue(shapes, ["tank", "lorry"], noise=0.1)
        >>> pandas.DataFrame(catalogue.classify(shapes).columns())["label"].tolist()
        ['tank', 'lorry']
        """
        main = {"label": self.labels, "probability": self.probability, "none": self.none}
        return main | {"hypothesis": self.hypotheses, "pose": self.poses, "correlation": self.correlation}

    @property
    def points(self) -> list[Floats]:
        """Each query's points; for chips, the peaks."""
        return [query.points for query in self._posteriors]

    @cached_property
    def hypothesis_probability(self) -> Floats:
        """(queries, hypotheses) probabilities; 0 for a chip that was not shortlisted."""
        table = np.zeros((len(self), len(self._sets)))
        for row, query in zip(table, self._posteriors, strict=True):
            row[query.hypotheses] = query.probability
        return table

    def match(self, query: int) -> PointMatch:
        """The match of one query with its best hypothesis.

        Parameters
        ----------
        query : int
            Its place among the queries.

        Returns
        -------
        PointMatch
            As from `match_points`, with the query as the measured set.

        Examples
        --------
        >>> import superclique
        >>> shapes = [[[0, 0], [4, 0], [4, 3], [9, 1]], [[0, 0], [0, 7], [2, 2], [5, 8]]]
        >>> catalogue = superclique.Catalogue(shapes, ["tank", "lorry"], noise=0.1)
        >>> catalogue.classify([shapes[1][::-1]]).match(0).pairs.tolist()
        [[0, 3], [1, 2], [2, 1], [3, 0]]
        """
        found = self._posteriors[query]
        return self._sets.match(found.points, found.best, found.shift)

    @cached_property
    def pairs(self) -> list[Ints]:
        """For each query, (k, 2): row of its points, row of its best hypothesis's."""
        return [self.match(query).pairs for query in range(len(self))]
