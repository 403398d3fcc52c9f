"""`Catalogue`: which of many labelled point sets or image chips is this one?"""

import os
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit

from ..errors import EmptyInputError, InputError
from ..io.paths import PathLike
from ..points.checks import as_numbers, as_whole_number
from ..points.model import DETECTION
from ..progress import Progress
from .chips import MAX_PEAKS, NOISE, PEAKS, SHORTLIST, Chips, gather_chips
from .likelihoods import KINDS
from .point_sets import PointSets, gather_sets
from .posterior import Classification, Priors, QueryPosterior, hypothesis_priors, posterior
from .store import read_arrays, write_arrays
from .windows import ChipLike

# A budget of queries weighed at a time, which bounds the memory, and paces the progress reports.
_BATCH = 128


class Catalogue:
    """Labelled hypotheses, each a point set or an image chip, against which queries are classified.

    Parameters
    ----------
    point_sets
        A (points, attributes) array for each hypothesis; their lengths may differ.
    labels
        Each hypothesis's class: all text, or all numbers.
    noise, max_shift, shift_prior
        As for `match_points`. `max_shift=None` is any shift, and 0 is none, which is far faster.
    detection
        One probability, or for each set one or an array with one for each point.
    false_alarm_density
        Expected false alarms in a unit of attribute volume. By default it comes from each query.
    poses
        A label for each hypothesis, such as its azimuth, which is reported with the best one.

    References
    ----------
    Dogan and Moses, "Bayesian point set matching of scattering features with application to object
    recognition".

    Examples
    --------
    >>> import superclique
    >>> shapes = [[[0, 0], [4, 0], [4, 3], [9, 1]], [[0, 0], [0, 7], [2, 2], [5, 8]]]
    >>> catalogue = superclique.Catalogue(shapes, ["tank", "lorry"], noise=0.1)
    >>> catalogue.classify([[[10, 0], [10, 7], [12, 2], [15, 8]]]).labels.tolist()
    ['lorry']
    """

    def __init__(
        self,
        point_sets: Iterable[ArrayLike],
        labels: ArrayLike,
        *,
        noise: ArrayLike,
        max_shift: ArrayLike | None = None,
        shift_prior: ArrayLike | None = None,
        detection: float | Sequence[ArrayLike] = DETECTION,
        false_alarm_density: float | None = None,
        poses: ArrayLike | None = None,
    ) -> None:
        options = {"noise": noise, "max_shift": max_shift, "shift_prior": shift_prior}
        sets = gather_sets(_as_list(point_sets, "point_sets"), detection, false_alarm_density, options)
        self._set_up(sets, labels, poses)

    @classmethod
    def from_chips(
        cls,
        chips: Iterable[ChipLike],
        labels: ArrayLike,
        *,
        poses: ArrayLike | None = None,
        window: int | None = None,
        peaks: int = PEAKS,
        noise: ArrayLike = NOISE,
        shortlist: int = SHORTLIST,
        progress: Progress | None = None,
    ) -> Self:
        """A catalogue of radar chips, each showing one target anywhere in it, all with one pixel size.

        Parameters
        ----------
        chips : sequence
            Arrays of linear magnitudes or complex pixels, or paths of Phoenix files or images.
        labels, poses : sequence
            Each chip's class; and optionally its pose, such as its azimuth.
        window : int, optional
            The side in pixels of the square cut round each target. By default six times their radius.
        peaks, noise
            How many scattering peaks are kept, and the noise of their x, y (pixels) and log amplitude.
        shortlist : int
            How many hypotheses pass the prescreen by correlation, for each query.
        progress : callable, optional
            Called as ``progress(stage, done, total)``.

        Returns
        -------
        Catalogue

        Examples
        --------
        >>> import numpy as np, superclique
        >>> chips = np.full((2, 48, 48), 0.01)
        >>> chips[0, 24, 12:36:4] = chips[1, 12:36:4, 24] = 1
        >>> catalogue = superclique.Catalogue.from_chips(chips, ["wide", "tall"])
        >>> catalogue.classify([np.roll(chips[1], 5, axis=1)]).labels.tolist()
        ['tall']
        """
        chips = _as_list(chips, "chips")
        _label_array(labels, len(chips), "labels")  # refused before the work, not after it
        peaks, shortlist = (
            as_whole_number(peaks, "peaks", 1, MAX_PEAKS),
            as_whole_number(shortlist, "shortlist", 1),
        )
        return cls._of(gather_chips(chips, window, peaks, noise, shortlist, progress), labels, poses)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a catalogue that `save` wrote. No code is run from the file.

        Parameters
        ----------
        path : path

        Returns
        -------
        Catalogue

        Raises
        ------
        UnreadableError
            If the file is no catalogue, is damaged, or is of a later release.

        Examples
        --------
        >>> import superclique
        >>> shapes = [[[0, 0], [4, 0], [4, 3], [9, 1]], [[0, 0], [0, 7], [2, 2], [5, 8]]]
        >>> catalogue = superclique.Catalogue(shapes, ["tank", "lorry"], noise=0.1)
        >>> catalogue.save("vehicles.npz")
        >>> superclique.Catalogue.load("vehicles.npz")
        Catalogue(2 point sets, 2 classes)
        """
        with read_arrays(path) as arrays:
            hypotheses = Chips.from_arrays(arrays) if "templates" in arrays else PointSets.from_arrays(arrays)
            return cls._of(hypotheses, arrays["labels"], arrays.get("poses"))

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the catalogue as one file, whole or not at all.

        Parameters
        ----------
        path : path
            Of a NumPy archive, which by custom ends in .npz.
        overwrite : bool
            Whether a file that exists may be replaced.

        Examples
        --------
        >>> import superclique
        >>> superclique.Catalogue([[[0, 0], [4, 3]]], ["tank"], noise=0.1).save("tanks.npz")
        """
        write_arrays(
            path, self._hypotheses.to_arrays() | {"labels": self.labels, "poses": self.poses}, overwrite
        )

    @classmethod
    def _of(cls, hypotheses: PointSets | Chips, labels: ArrayLike, poses: ArrayLike | None) -> Self:
        catalogue = cls.__new__(cls)
        catalogue._set_up(hypotheses, labels, poses)
        return catalogue

    def _set_up(self, hypotheses: PointSets | Chips, labels: ArrayLike, poses: ArrayLike | None) -> None:
        self._hypotheses = hypotheses
        self._sets = hypotheses.sets if isinstance(hypotheses, Chips) else hypotheses
        self.labels = _label_array(labels, len(self), "labels")
        self.poses = None if poses is None else _label_array(poses, len(self), "poses")
        self.classes, self._class_of = np.unique(self.labels, return_inverse=True)

    def __len__(self) -> int:
        return len(self._sets)

    def __repr__(self) -> str:
        kind = "chips" if self.has_chips else "point sets"
        return f"Catalogue({len(self)} {kind}, {len(self.classes)} classes)"

    @property
    def has_chips(self) -> bool:
        """Whether the hypotheses, and so the queries, are chips."""
        return isinstance(self._hypotheses, Chips)

    @property
    def point_sets(self) -> list[NDArray[Any]]:
        """Each hypothesis's points; for chips, the peaks as x, y and log amplitude."""
        return np.split(self._sets.points.copy(), self._sets.first[1:-1])

    def classify(
        self,
        queries: Iterable[Any],
        *,
        priors: Priors | None = None,
        none_prior: float = 0.05,
        evidence: str = "both",
        progress: Progress | None = None,
    ) -> Classification:
        """The posterior of each hypothesis and class for queries of the catalogue's own kind.

        Parameters
        ----------
        queries : sequence
            Point sets, or chips as for `from_chips`.
        priors : dict or array, optional
            A dict with a weight for each class, or an array with one for each hypothesis. By default the
            classes are equally likely, however many hypotheses each has.
        none_prior : float
            The prior probability that a query is not in the catalogue.
        evidence : {"both", "peaks", "correlation"}
            What is compared, in chips.
        progress : callable, optional
            Called as ``progress(stage, done, total)``.

        Returns
        -------
        Classification

        Examples
        --------
        >>> import superclique
        >>> shapes = [[[0, 0], [4, 0], [4, 3], [9, 1]], [[0, 0], [0, 7], [2, 2], [5, 8]]]
        >>> catalogue = superclique.Catalogue(shapes, ["tank", "lorry"], noise=0.1)
        >>> moved, strange = [[10, 0], [10, 7], [12, 2], [15, 8]], [[0, 0], [30, 1], [7, 19], [21, 26]]
        >>> catalogue.classify([moved, strange]).verdicts.tolist()
        ['matched', 'failed']
        """
        queries = _as_list(queries, "queries")
        prior = hypothesis_priors(priors, self.classes, self._class_of)
        if evidence not in KINDS:
            raise InputError(f"evidence must be one of {', '.join(KINDS)}, not {evidence!r}")
        if as_numbers(none_prior, "none_prior").ndim or not 0 < none_prior < 1:
            raise InputError("none_prior must be one number, above 0 and below 1")
        posteriors: list[QueryPosterior] = []
        for start in range(0, len(queries), _BATCH):
            batch = self._hypotheses.weigh(
                queries[start : start + _BATCH], prior.nonzero()[0], start, evidence
            )
            posteriors += [posterior(weighed, prior) for weighed in batch]
            if progress is not None:
                progress("classifying", len(posteriors), len(queries))
        return self._summarise(posteriors, none_prior)

    def _summarise(self, posteriors: list[QueryPosterior], none_prior: float) -> Classification:
        by_class = np.zeros((len(posteriors), len(self.classes)))
        for row, query in zip(by_class, posteriors, strict=True):
            np.add.at(row, self._class_of[query.hypotheses], query.probability)
        best = np.array([query.best for query in posteriors], int)
        none = expit(logit(none_prior) - np.array([query.log_bayes_factor for query in posteriors]))
        return Classification(
            labels=self.classes[by_class.argmax(axis=1)],
            probability=by_class.max(axis=1).clip(max=1) * (1 - none),
            classes=self.classes,
            class_probability=by_class,
            none=none,
            hypotheses=best,
            poses=None if self.poses is None else self.poses[best],
            shifts=np.reshape([query.shift for query in posteriors], (-1, self._sets.points.shape[1])),
            correlation=np.array([query.correlation for query in posteriors]),
            _posteriors=posteriors,
            _sets=self._sets,
        )


def _as_list(items: Iterable[Any], name: str) -> list[Any]:
    if isinstance(items, Set | Mapping):
        raise InputError(f"{name} must be a list, in order, not a {type(items).__name__}")
    if isinstance(items, str | os.PathLike) or not isinstance(items, Iterable):
        raise InputError(f"{name} must be a list, even of one; `find_chips` lists the chips in a folder")
    return list(items)


def _label_array(values: ArrayLike, count: int, name: str) -> NDArray[Any]:
    """(count,) text or numbers: the kinds that can be sorted, and saved without pickle."""
    if count == 0:
        raise EmptyInputError("a catalogue needs at least one hypothesis")
    items = _as_list(values, name)  # type: ignore[arg-type]
    if len(items) != count:
        raise InputError(f"there are {len(items)} {name} for {count} hypotheses")
    if not any(
        all(isinstance(item, kind) for item in items) for kind in (str, int | float | np.number | np.bool_)
    ):
        raise InputError(f"{name} must be all text or all numbers")
    array = np.array(items)
    if name == "labels" and (array != array).any():
        raise InputError(f"label {np.argmax(array != array)} is NaN")
    if array.dtype == object or any(
        isinstance(a, int) and a != b for a, b in zip(items, array.tolist(), strict=True)
    ):
        raise InputError(f"{name} has numbers too large to be kept exactly: give them as text")
    return array
