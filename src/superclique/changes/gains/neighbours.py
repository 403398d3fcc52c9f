"""Whether the lines that look most like a line lie on the map.

Roads look like other roads, which the map lacks, and hedges like other hedges. This finds clutter that no
trait was made for.
"""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, Mask
from ...compute import vector_kernel
from ...segments.geometry import thinned
from .looks import Looks

# Chosen on simulated countryside of 0.5 to 10 m.
_VOTERS = 400  # on the map, and as many off it
_COMPONENTS = 6  # of the profile, in the space in which lines are compared
_HEADING = 0.3  # the weight of the heading beside them
_GROUND = np.array([1.0, 0.5])  # and those of the ground's brightness and roughness
_TONES = 0.9  # of the step between the flanks is taken out: it is the crops', not the line's
_WIDTH = 0.1  # the squared distance at which a vote has fallen to a sixteenth


@dataclass(frozen=True, eq=False)
class Neighbours:
    """`axes` take profiles to a space in which the `voters` (dimensions, 2 n) lie, each walked both ways."""

    axes: Floats
    voters: Floats
    on_map: Floats

    @classmethod
    def of(cls, looks: Looks, on_map: Mask) -> "Neighbours":
        rows = np.concatenate([thinned(np.flatnonzero(each), _VOTERS) for each in (on_map, ~on_map)])
        shapes, heading, on_map = _shapes(looks.profile[rows]), looks.heading[rows], np.tile(on_map[rows], 2)
        ways = np.concatenate([shapes, shapes[..., ::-1]]).reshape(len(on_map), -1)
        size = np.sqrt(np.square(ways[on_map]).sum(axis=1).mean()) + 1e-9
        axes = np.linalg.eigh(ways.T @ ways)[1][:, -_COMPONENTS:] / size
        voters = np.hstack(
            [
                ways @ axes,
                _HEADING * np.vstack([heading, -heading]),
                _GROUND * np.tile(looks.ground[rows], (2, 1)),
            ]
        )
        return cls(axes, np.ascontiguousarray(voters.T, np.float32), on_map.astype(np.float32))

    def log_odds(self, looks: Looks) -> Floats:
        """That each line's neighbours lie on the map. A line has no vote on itself."""
        shapes = _shapes(looks.profile).reshape(len(looks.length), len(self.axes))
        places = np.hstack([shapes @ self.axes, _HEADING * looks.heading, _GROUND * looks.ground]).astype(
            np.float32
        )
        votes = np.empty((len(places), 2))
        _vote(places, self.voters, self.on_map, votes)
        return np.log((votes[:, 0] + 1e-9) / (votes[:, 1] + 1e-9))


def _shapes(profile: Floats) -> Floats:
    shapes = np.log(np.maximum(1 + profile, 0.05), dtype=float)
    ramp = np.tanh((np.arange(shapes.shape[2]) - shapes.shape[2] // 2) / 1.5)
    return (
        shapes
        - shapes.mean(axis=2, keepdims=True)
        - _TONES * (shapes @ ramp)[..., None] * ramp / (ramp @ ramp)
    )


@vector_kernel
def _vote(places: Floats, voters: Floats, on_map: Floats, votes: Floats) -> None:
    """Fill `votes` with the weights of the voters on the map and off it, by Student's t of their distance."""
    count, one = len(on_map), np.float32(1)
    squares = np.empty(count, np.float32)
    for i in range(len(places)):
        for j in range(count):
            square = np.float32(0)
            for k in range(_COMPONENTS + 4):
                square += (places[i, k] - voters[k, j]) ** 2
            squares[j] = square
        ayes = noes = np.float32(0)
        for j in range(count):
            weight = one / (one + squares[j] * np.float32(1 / _WIDTH))
            weight *= weight * np.float32(squares[j] > np.float32(1e-8))
            ayes, noes = ayes + weight * weight * on_map[j], noes + weight * weight * (one - on_map[j])
        votes[i, 0], votes[i, 1] = ayes, noes
