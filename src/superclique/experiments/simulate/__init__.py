"""Seeded simulators of point graphs, line scenes and radar images, each of which returns its truth.

The constants of land and foliage define the simulated world. They are judgements, not fitted to data.
"""

from .damage import LineDamage, PointDamage, RadarDamage
from .distortion import Distortion
from .fields import simulate_fields
from .lines import LineScene, simulate_lines
from .points import PointScene, simulate_points
from .radar import RadarImage, RadarScene, simulate_radar

__all__ = [
    "Distortion",
    "LineDamage",
    "LineScene",
    "PointDamage",
    "PointScene",
    "RadarDamage",
    "RadarImage",
    "RadarScene",
    "simulate_fields",
    "simulate_lines",
    "simulate_points",
    "simulate_radar",
]
