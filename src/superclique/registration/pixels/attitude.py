"""Between an image's pixels as they are stored, and the same with north at the top.

Registering in the second makes the answer that of the ground, however a file orders its rows and columns.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...arrays import Floats, bounds
from ...pose.blocks import Blocks
from ...pose.warp import Warp
from ...radar.pictures import Upright
from ..types import Coverage, Registered, Registration


@dataclass(frozen=True, eq=False)
class Attitude:
    """The (2, 3) matrices from the upright picture to the stored one, and the same for the map's plane."""

    data: Floats
    map: Floats

    @classmethod
    def of(cls, picture: Upright, shared: bool) -> Self:
        """The map turns with the picture if it has a `shared` plane."""
        origin, *tips = picture.to_pixels(np.array([(0.0, 0.0), (1.0, 0.0), (0.0, 1.0)]))
        matrix = np.column_stack([*(tips - origin), origin])
        return cls(matrix, matrix if shared else np.eye(2, 3))

    @property
    def inverse(self) -> "Attitude":
        return Attitude(*(np.linalg.inv(np.vstack([each, [0, 0, 1]]))[:2] for each in (self.data, self.map)))

    def warp(self, warp: Warp) -> Warp:
        return warp.after(self.inverse.data).then(self.map)

    def registration(self, found: Registration) -> Registration:
        if (self.data == np.eye(2, 3)).all():
            return found
        turn = self.map[:, :2]
        if not isinstance(found, Registered):
            guesses = (
                replace(each, warp=self.warp(each.warp), along=turn @ each.along) for each in found.guesses
            )
            return replace(found, guesses=tuple(guesses))
        held = found.accuracy
        accuracy = replace(
            held,
            position=Warp(self.data)(held.position),
            residual=held.residual @ turn.T,
            bias=turn @ held.bias,
        )
        return replace(
            found, warp=self.warp(found.warp), coverage=self._coverage(found.coverage), accuracy=accuracy
        )

    def _coverage(self, coverage: Coverage) -> Coverage:
        old, move = coverage.blocks, Warp(self.map)
        blocks = Blocks.over(*bounds(move(np.array(old.bounds))), old.side)
        number = old.number(move.inverse(blocks.centres)).reshape(blocks.shape)
        return replace(
            coverage, blocks=blocks, holds=coverage.holds.flat[number], error=coverage.error.flat[number]
        )
