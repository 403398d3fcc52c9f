"""A registration in the user's units: the shift that was found, the error that is left, and rival poses."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..io.frame import Frame
from ..pose.displacements import Relief
from ..pose.holdout import HeldOut
from ..pose.warp import Warp
from ..registration.types import PoseEvidence
from .inputs import Inputs
from .transform import Transform


@dataclass(frozen=True)
class Accuracy:
    """The estimated error of `to_map`, from held-out blocks, in `unit`. NaN unless the match is registered.

    `bias` is the (east, north) shift that held-out lines still ask for, and nine errors in ten are below
    `ce90`. `pixel` is the size of the image's pixels in `unit`, and NaN for line data.
    """

    unit: str
    rmse: float = np.nan
    bias: tuple[float, float] = (np.nan, np.nan)
    ce90: float = np.nan
    pixel: float = np.nan

    @property
    def rmse_pixels(self) -> float:
        return self.rmse / self.pixel

    @property
    def bias_pixels(self) -> tuple[float, float]:
        return self.bias[0] / self.pixel, self.bias[1] / self.pixel

    @property
    def ce90_pixels(self) -> float:
        return self.ce90 / self.pixel


@dataclass(frozen=True)
class Shift:
    """How the data must move to lie on the map, in `unit`.

    `x` and `y` are the mean movement, east and north where there is a CRS. If the inputs share no frame they
    are NaN, and a rival's count from the best pose. `rotation` is in degrees from x towards y, after y is
    flipped if `mirrored`; on a map with a CRS, an image with north up is neither turned nor mirrored. `bend`
    is the root mean square of the smooth warp.
    """

    unit: str
    x: float = np.nan
    y: float = np.nan
    rotation: float = np.nan
    scale: float = np.nan
    mirrored: bool = False
    bend: float = np.nan

    @property
    def distance(self) -> float:
        return float(np.hypot(self.x, self.y))


@dataclass(frozen=True)
class Viewing:
    """How the radar looked, in degrees, as the relief shows it: from north through east, and from vertical.

    Both are NaN without an elevation model, and where the image does not follow it: if it is already
    corrected for terrain, or the ground is too flat to tell.
    """

    look_direction: float = np.nan
    incidence: float = np.nan


@dataclass(frozen=True)
class Rival:
    """Another pose that the evidence allows, in nats. Its `transform` gives tie points to try it with."""

    shift: Shift
    evidence: float
    transform: Transform


def accuracy_of(held_out: HeldOut | None, frame: Frame, pixel: float) -> Accuracy:
    if held_out is None:
        return Accuracy(frame.unit, pixel=pixel)
    unit = float(np.sqrt(np.square(frame.ground).sum() / 2))
    east, north = map(float, frame.ground @ held_out.bias)
    return Accuracy(frame.unit, held_out.rmse * unit, (east, north), held_out.ce90 * unit, pixel)


def shift_of(warp: Warp, inputs: Inputs, places: Floats, since: Warp | None = None) -> Shift:
    """What the warp does at (n, 2) places of the data. Without a shared frame, x and y count from `since`."""
    frame, moved = inputs.frame, warp(places)
    before = places if frame.shared else since(places) if since else np.nan
    x, y = map(float, frame.ground @ (moved - before).mean(axis=0))
    bends = (moved - Warp(warp.matrix)(places)) @ frame.ground.T

    if frame.shared:
        linear = frame.ground @ (warp.linear - np.eye(2)) @ np.linalg.inv(frame.ground) + np.eye(2)
    else:  # an image's rows run downward, where a map's north is up
        linear = warp.linear * [1, -1 if inputs.raster and frame.map.crs else 1]
    pose = Warp(linear @ np.eye(2, 3))
    bend = float(np.sqrt(bends.var(axis=0).sum()))
    return Shift(frame.unit, x, y, float(np.degrees(pose.rotation)), pose.scale, pose.mirrored, bend)


def viewing_of(warp: Warp, frame: Frame) -> Viewing:
    for each in warp.displacements:
        if isinstance(each, Relief) and each.is_radars(frame.ground):
            east, north = -frame.ground @ each.vector
            angles = np.degrees([np.arctan2(east, north), np.arctan2(1, np.hypot(east, north))]) % 360
            return Viewing(*angles.tolist())
    return Viewing()


def rival_of(pose: PoseEvidence, best: Warp | None, inputs: Inputs, places: Floats) -> Rival:
    return Rival(shift_of(pose.warp, inputs, places, best), pose.evidence, Transform(inputs.frame, pose.warp))
