"""Carrying a registration from one grid of pixels to another that shows the same ground.

Images are registered with north at the top, so that the answer is that of the ground, however a file orders
its rows and columns. And a faint date takes the registration of the others.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...arrays import Floats, bounds
from ...pose.blocks import Blocks
from ...pose.fit import Stiffness
from ...pose.warp import Warp
from ...radar.pictures import Upright
from ..types import Coverage, Registered, Registration


@dataclass(frozen=True, eq=False)
class Transfer:
    """The (2, 3) matrices from one grid's pixels to another's, and from one plane of the map to another."""

    data: Floats
    map: Floats

    @classmethod
    def to_stored(cls, picture: Upright, shared: bool) -> Self:
        """From an upright picture to its file's pixels. A map in a `shared` plane turns with it."""
        matrix = matrix_through(picture.to_pixels, np.ones(2))
        return cls(matrix, matrix if shared else np.eye(2, 3))

    @property
    def inverse(self) -> "Transfer":
        return Transfer(*(np.linalg.inv(np.vstack([each, [0, 0, 1]]))[:2] for each in (self.data, self.map)))

    def warp(self, warp: Warp) -> Warp:
        return warp.after(self.inverse.data).then(self.map)

    def registration(self, found: Registration) -> Registration:
        if (self.data == np.eye(2, 3)).all() and (self.map == np.eye(2, 3)).all():
            return found
        linear, scale = self.map[:, :2], Warp(self.map).scale
        if not isinstance(found, Registered):
            guesses = (
                replace(each, warp=self.warp(each.warp), along=linear @ each.along) for each in found.guesses
            )
            return replace(found, guesses=tuple(guesses))
        held, prior = found.accuracy, found.stiffness
        way = complex(np.sign([1, 1j] @ linear @ [prior.way.real, prior.way.imag]))
        return Registered(
            self.warp(found.warp),
            Stiffness(prior.pose, prior.amplitude * scale, prior.length * Warp(self.data).scale, way),
            self._coverage(found.coverage),
            replace(
                held,
                position=Warp(self.data)(held.position),
                variance=held.variance * scale**2,
                residual=held.residual @ linear.T,
                bias=linear @ held.bias,
            ),
            found.evidence,
            found.noise * scale,
        )

    def _coverage(self, coverage: Coverage) -> Coverage:
        old, move = coverage.blocks, Warp(self.map)
        (left, top), (right, bottom) = old.bounds
        corners = move(np.array([(left, top), (right, top), (left, bottom), (right, bottom)]))
        blocks = Blocks.over(*bounds(corners), old.side * move.scale)
        number = old.number(move.inverse(blocks.centres)).reshape(blocks.shape)
        return Coverage(
            blocks, coverage.holds.flat[number], coverage.share, coverage.error.flat[number] * move.scale
        )


def matrix_through(move: Callable[[Floats], Floats], size: Floats) -> Floats:
    """The affine map that agrees with `move` at three corners of a box from the origin."""
    origin, *tips = move(size * np.array([(0.0, 0.0), (1.0, 0.0), (0.0, 1.0)]))
    return np.column_stack([*((tips - origin) / size[:, None]), origin])
