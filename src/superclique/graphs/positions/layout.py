"""The positions of both graphs' nodes, ready to be searched."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, Ints, Mask
from ...engine.spatial import BoxTree, box_tree, nearest

# Judgements: the density of nodes is measured out to this many neighbours, and their spacing on that many.
_DENSITY_NEIGHBOURS = 8
_SPACING_SAMPLE = 256


@dataclass(frozen=True)
class Cloud:
    """One graph's places, centred and in units of their typical `spacing`."""

    tree: BoxTree
    spacing: float
    everything: Mask

    @classmethod
    def of(cls, xy: Floats) -> "Cloud":
        tree, everything = box_tree(xy - xy.mean(axis=0)), np.ones(len(xy), bool)
        # Among random points, the third nearest is about the side of a point's share of the plane away.
        gaps = np.sort(
            cls(tree, 1.0, everything).gaps(np.arange(0, len(xy), len(xy) // _SPACING_SAMPLE + 1), 3)
        )
        gaps = gaps[gaps > 0]
        spacing = float(gaps[len(gaps) // 2]) if len(gaps) else 1.0
        return cls(BoxTree(tree.xy / spacing, tree.order, tree.box / spacing), spacing, everything)

    @property
    def z(self) -> np.ndarray:
        """The places as complex numbers."""
        return self.tree.xy.view(complex)[:, 0]

    def around(
        self, places: np.ndarray, count: int, among: Mask | None = None, reach: Floats | float = np.inf
    ) -> Ints:
        """(places, count): the nodes nearest to complex places, padded with -1."""
        xy = np.ascontiguousarray(places).view(float).reshape(-1, 2)
        return nearest(
            self.tree,
            xy,
            min(count, len(self.everything)),
            self.everything if among is None else among,
            reach,
        )

    def gaps(self, nodes: Ints, rank: int) -> Floats:
        """The distance from each node to its `rank`-th nearest, or to the furthest if there are fewer."""
        return np.abs(self.z[self.around(self.z[nodes], rank + 1)[:, -1]] - self.z[nodes])

    def log_density(self) -> Floats:
        """Nodes to the unit of area around each node."""
        rank = min(_DENSITY_NEIGHBOURS, len(self.everything) - 1)
        return np.log(
            rank / (np.pi * np.maximum(self.gaps(np.arange(len(self.everything)), rank), 0.01) ** 2)
        )


@dataclass(frozen=True)
class Layout:
    small: Cloud
    large: Cloud
    log_density: Floats  # of the large graph's nodes, at each of them

    @classmethod
    def of(cls, small: Floats, large: Floats) -> "Layout":
        cloud = Cloud.of(large)
        return cls(Cloud.of(small), cloud, cloud.log_density())
