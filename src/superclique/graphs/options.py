"""The options of `match_graphs`, checked."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Floats
from ..errors import InputError
from ..points.checks import as_covariance


@dataclass(frozen=True)
class Names:
    """Which attributes of the graphs count, and how they are to be read."""

    position: Hashable | None
    attributes: tuple[Hashable, ...]
    edge_attributes: tuple[Hashable, ...]
    categorical: tuple[Hashable, ...]
    periods: Mapping[Any, float]

    def __post_init__(self) -> None:
        for option, keys in (("categorical", self.categorical), ("periods", self.periods)):
            for key in keys:
                if key not in self.attributes + self.edge_attributes:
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
    unary: Callable[[Any, Any], float] | None
    noise: float | None
    bend: float | None
    attribute_noise: Any
    clutter: float | None

    def __post_init__(self) -> None:
        for name in ("known", "candidates"):
            if not isinstance(getattr(self, name), Mapping):
                raise InputError(f"{name} must be a dict whose keys are nodes of the data graph.")
        if not all(isinstance(partners, Iterable) for partners in self.candidates.values()):
            raise InputError("candidates must be a dict whose values are lists of the model's nodes.")
        if self.noise is not None:
            check_positive("noise", self.noise)
        if self.bend not in (None, 0):
            check_positive("bend", self.bend)
        if self.clutter is not None and not 0 <= self.clutter < 1:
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


def check_positive(name: str, value: Any) -> None:
    if not (isinstance(value, int | float | np.number) and 0 < value < np.inf):
        raise InputError(f"{name} must be a positive number, not {value!r}.")


def as_names(names: str | Iterable[Hashable]) -> tuple[Hashable, ...]:
    """One name or several, each once."""
    return (names,) if isinstance(names, str) else tuple(dict.fromkeys(names))
