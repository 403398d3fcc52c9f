"""The options of `match_graphs`, checked."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from ..arrays import Floats
from ..errors import InputError
from ..points.checks import as_covariance

MotionKind = Literal["none", "rigid", "similarity", "affine", "smooth"]


@dataclass(frozen=True)
class Names:
    """Which attributes count, and how they are read. Without `edge_attributes`, any weights count."""

    position: Any
    attributes: tuple[Hashable, ...]
    edge_attributes: tuple[Hashable, ...] | None
    categorical: tuple[Hashable, ...]
    periods: Mapping[Any, float]

    def __post_init__(self) -> None:
        if not isinstance(self.periods, Mapping):
            raise InputError("periods must be a dict from attributes to their periods.")
        for option, keys in (("categorical", self.categorical), ("periods", self.periods)):
            for key in keys:
                if key not in self.attributes + (self.edge_attributes or ()):
                    raise InputError(
                        f"{option} names {key!r}, which is in neither attributes nor edge_attributes."
                    )
        for key, period in self.periods.items():
            check_positive(f"The period of {key!r}", period)


@dataclass(frozen=True)
class Knowledge:
    """What the caller knows. Whatever is None is estimated."""

    known: Mapping[Any, Any]
    candidates: Mapping[Any, Iterable[Any]]
    must_agree: tuple[Hashable, ...]
    unary: Any
    motion: MotionKind
    mirror: bool
    noise: float | None
    bend: float | None
    attribute_noise: Any
    clutter: float | None

    def __post_init__(self) -> None:
        if not isinstance(self.candidates, Mapping) or not all(
            isinstance(partners, Iterable) for partners in self.candidates.values()
        ):
            raise InputError(
                "candidates must be a dict from nodes of the data to lists of the model's nodes."
            )
        if not (isinstance(self.motion, str) and self.motion in get_args(MotionKind)):
            raise InputError(f"motion must be one of {', '.join(get_args(MotionKind))}, not {self.motion!r}.")
        if self.noise is not None:
            check_positive("noise", self.noise)
        if self.bend is not None and self.bend != 0:
            check_positive("bend", self.bend)
        if self.clutter is not None and not (_is_number(self.clutter) and 0 <= self.clutter < 1):
            raise InputError(f"clutter must be a share from 0 to below 1, not {self.clutter!r}.")

    def covariance(self, owner: tuple[Hashable, ...]) -> Floats | None:
        """The covariance of partners' difference over the numeric columns, whose attributes are `owner`."""
        if self.attribute_noise is None:
            return None
        if not isinstance(self.attribute_noise, Mapping) or set(self.attribute_noise) != set(owner):
            raise InputError(
                f"attribute_noise must be a dict with just the keys {list(dict.fromkeys(owner))}."
            )
        covariance = np.zeros((len(owner), len(owner)))
        for key, noise in self.attribute_noise.items():
            columns = [column for column, name in enumerate(owner) if name == key]
            covariance[np.ix_(columns, columns)] = as_covariance(
                noise, len(columns), f"attribute_noise[{key!r}]"
            )
        if not (np.isfinite(covariance).all() and (np.linalg.eigvalsh(covariance) >= 0).all()):
            raise InputError("attribute_noise must be finite, and a matrix in it positive semi-definite.")
        return covariance


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number)


def check_positive(name: str, value: Any) -> None:
    if not (_is_number(value) and 0 < value < np.inf):
        raise InputError(f"{name} must be a positive number, not {value!r}.")


def as_names(names: Any, option: str) -> tuple[Hashable, ...]:
    """One name or several, each once."""
    try:
        return (names,) if isinstance(names, str) else tuple(dict.fromkeys(() if names is None else names))
    except TypeError:
        raise InputError(f"{option} must be the name of an attribute, or a list of names.") from None


def as_known(known: Any) -> Mapping[Any, Any]:
    """A dict from a dict, a Series, or pairs of nodes."""
    try:
        pairs = known.items() if hasattr(known, "items") else () if known is None else known
        listed = {(first, second) for first, second in pairs}
    except (TypeError, ValueError):
        raise InputError(
            "known must be a dict, or pairs, from nodes of the data to nodes of the model."
        ) from None
    if len(mapping := dict(listed)) < len(listed):
        twice = next(first for first, second in listed if mapping[first] != second)
        raise InputError(f"known gives the data's node {twice!r} more than one partner.")
    return mapping
