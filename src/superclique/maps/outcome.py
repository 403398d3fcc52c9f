"""What a match has found, in the user's ids, coordinates and units."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import geopandas
import numpy as np
import pandas

from ..arrays import Floats
from ..errors import NotRegisteredError
from ..pairing.history import PairingRound, history_of
from ..pose.holdout import HeldOut
from ..pose.warp import Warp
from ..registration.types import Coverage, Registered, Verdict
from ..segments.geometry import canonical, middles, thinned
from .changes import Changes, changes_of
from .inputs import Inputs
from .measures import Accuracy, Rival, Shift, Viewing, accuracy_of, rival_of, shift_of, viewing_of
from .scenes import Scene
from .transform import Transform

if TYPE_CHECKING:
    import networkx

    from ..io.rasters import Raster

_PLACES = 2000  # points at which a warp is described; a judgement


@dataclass(frozen=True, eq=False, repr=False)
class Outcome:
    """The findings of `match`. `MatchResult` adds the ways to show them, and describes the fields."""

    scene: Scene
    pooled: tuple[Scene, ...]
    settings: dict[str, Any]
    scenes: tuple["Outcome", ...] = ()

    @property
    def verdict(self) -> Verdict:
        """One of "registered", "ambiguous" and "failed"; `reason` says why."""
        return self.scene.registration.verdict

    @property
    def reason(self) -> str:
        """Why the verdict is what it is."""
        return self.scene.registration.reason

    @property
    def evidence(self) -> float:
        """By how many nats held-out lines favour the pose over chance, less the cost of the search."""
        return self.scene.registration.evidence

    @cached_property
    def pairs(self) -> pandas.DataFrame:
        """A row for each pair of features, with the columns of `matches.csv`."""
        return self.scene.pairs()

    def evaluate(self) -> None:
        """Compute now all that needs the images, such as before their files are deleted.

        Each of the `scenes` has an `evaluate` of its own, for its pairs and what it alone shows.

        Examples
        --------
        >>> import superclique
        >>> scene = superclique.simulate_country(300, looks=10)
        >>> image = scene.images[0].write("scene.tif")
        >>> result = superclique.match(image, scene.register)
        >>> result.evaluate()
        >>> image.unlink()
        >>> len(result.pairs) > 0
        True
        """
        _ = self.pairs
        if self.raster is not None:
            _ = self.features, self.gone, self.new, self.timeline

    @cached_property
    def features(self) -> pandas.DataFrame:
        """A row for each map feature, by its id: `status`, `p_missing`, the share `seen` and more."""
        return self.changes.features()

    @cached_property
    def gone(self) -> geopandas.GeoDataFrame:
        """The stretches of the map that are absent on the last date: whole features, and gaps in them.

        Each lies on its feature's own line, between the shares `start` and `end` of its length, and has a
        `map_id`, a `probability` and a `length`. `date` is the likeliest first image without it. It went
        later than `after` and no later than `by`, with a probability of 0.9.
        """
        return self.changes.gone()

    @cached_property
    def timeline(self) -> pandas.DataFrame:
        """A row for each map feature and a column for each registered image: the log likelihood ratio, from
        that image alone, that the feature is there. It is empty where the feature was not seen.
        """
        return self.changes.timeline()

    def totals(self, zones: Any = None, period: str | None = None) -> pandas.DataFrame:
        """The lengths that are mapped, observed, gone and new, in the unit of `accuracy`.

        They are estimates, and count what is too faint to be claimed in `gone` and `new`.

        Parameters
        ----------
        zones : path or GeoDataFrame, optional
            Polygons, such as parishes. Without a CRS they are in the map's coordinates.
        period : {"month", "quarter", "year"}, optional
            Divide the changes by the date of the first image that shows them. Those that predate the series
            belong to the period "earlier".

        Returns
        -------
        pandas.DataFrame
            A row for each zone, by its id, and for each period; without either, one row. The columns are
            `mapped`, `observed`, `gone` and `new`, and the 95 % intervals `gone_low`, `gone_high`, `new_low`
            and `new_high`.

        Examples
        --------
        >>> import superclique
        >>> fields = superclique.simulate_fields(200)
        >>> totals = superclique.match(fields[10:], fields).totals().iloc[0]
        >>> bool(0 < totals["gone_low"] <= totals["gone"] <= totals["gone_high"] < totals["observed"])
        True
        """
        return self._totals.copy() if zones is None and period is None else self.changes.totals(zones, period)

    @cached_property
    def _totals(self) -> pandas.DataFrame:
        return self.changes.totals(None, None)

    @cached_property
    def changes(self) -> Changes:
        return changes_of(self.pooled)

    @cached_property
    def new(self) -> geopandas.GeoDataFrame:
        """Lines that the map lacks, in the map's coordinates, each with a `probability` and a `length`.

        `date` is the likeliest first image to show it, and `after` and `by` are as in `gone`.
        """
        return self.changes.new()

    @cached_property
    def rivals(self) -> list[Rival]:
        """The other poses of an ambiguous match, each with its `shift`, `evidence` and `transform`."""
        found = self.scene.registration
        poses = () if isinstance(found, Registered) else found.rivals
        return [rival_of(pose, self.warp, self.inputs, self._places) for pose in poses]

    @cached_property
    def shift(self) -> Shift:
        """The movement that was found; for an ambiguous match, that of the first among its rivals.

        It has `x`, `y`, `distance`, `rotation`, `scale`, `mirrored` and `bend`.
        """
        if self.warp is None or self.verdict == "failed":
            return Shift(self.inputs.frame.unit)
        return shift_of(self.warp, self.inputs, self._places)

    @cached_property
    def accuracy(self) -> Accuracy:
        """The held-out error that is left: `rmse`, `ce90` and `bias` in `unit`, and each with `_pixels`."""
        frame = self.inputs.frame
        pixel = frame.scale * self.warp.scale if self.raster and self.warp else np.nan
        return accuracy_of(self.held_out, frame, pixel)

    @property
    def viewing(self) -> Viewing:
        """The radar's `look_direction` and `incidence` in degrees, if an elevation model has told them."""
        return (
            viewing_of(self.transform.warp, self.inputs.frame) if self.verdict == "registered" else Viewing()
        )

    @property
    def transform(self) -> Transform:
        """The registration, to be saved or applied to other layers. Raises unless it is registered."""
        if self.verdict != "registered" or self.warp is None:
            raise NotRegisteredError(f"The match is {self.verdict}, so there is no transform: {self.reason}.")
        return Transform(self.inputs.frame, self.warp)

    def to_map(self, xy: Any) -> Floats:
        """Move points from the data's coordinates to the map's. Raises unless the match is registered.

        Parameters
        ----------
        xy : (n, 2) array_like

        Returns
        -------
        (n, 2) array

        Examples
        --------
        >>> import superclique
        >>> lines = superclique.simulate_fields(300)
        >>> superclique.match(lines + [40, -25], lines).to_map([[540, 475]]).round().tolist()
        [[500.0, 500.0]]
        """
        return self.transform.to_map(xy)

    def to_data(self, xy: Any) -> Floats:
        """Move points from the map's coordinates to the data's: the reverse of `to_map`.

        Parameters
        ----------
        xy : (n, 2) array_like

        Returns
        -------
        (n, 2) array

        Examples
        --------
        >>> import superclique
        >>> lines = superclique.simulate_fields(300)
        >>> superclique.match(lines + [40, -25], lines).to_data([[500, 500]]).round().tolist()
        [[540.0, 475.0]]
        """
        return self.transform.to_data(xy)

    @cached_property
    def lines(self) -> geopandas.GeoDataFrame:
        """The data's lines in its own coordinates, indexed by `data_id`."""
        return self.scene.data.table()

    @property
    def reference(self) -> geopandas.GeoDataFrame:
        """The map's features with their attributes, indexed by `map_id`."""
        return self.inputs.map_layer.frame

    @cached_property
    def graphs(self) -> tuple["networkx.Graph", "networkx.Graph"]:
        """The graphs of the data's segments and of the map's that had a candidate; empty unless registered.

        Data nodes are numbered as the rows of an array or of `lines`. Each node has the `id` of its feature,
        its `pos` in its input's coordinates, its `length` and `orientation`, the node that is its `match`,
        and the `grouping` in which it was matched: "single", "cut", "joined" or "merged". Matched nodes have
        arcs of the `kind` "junction", "collinear" or "parallel". `graph["clutter"]` lists the deleted nodes,
        and `graph["weight"]` is that of the supercliques: 0 where the map is so exact that positions decide.
        """
        from .graphs import final_graphs

        return final_graphs(self.scene)

    @property
    def history(self) -> tuple[PairingRound, ...]:
        """Each round's `stage` and `objective`, and the nodes of `graphs` that it changed.

        Those are listed as `deleted`, `reinstated`, `relabelled` and `regrouped`.
        """
        return (
            history_of(self.scene.pairing.rounds, len(self.segments)) if self.verdict == "registered" else ()
        )

    @property
    def inputs(self) -> Inputs:
        return self.scene.inputs

    @property
    def raster(self) -> "Raster | None":
        return self.inputs.raster

    @property
    def notes(self) -> tuple[str, ...]:
        """What was guessed, converted or left out when the inputs were read."""
        return self.inputs.notes

    @property
    def warp(self) -> Warp | None:
        """The best guess, whatever the verdict, in work coordinates."""
        found = self.scene.registration
        if isinstance(found, Registered):
            return found.warp
        return found.guesses[0].warp if found.guesses else None

    @property
    def held_out(self) -> HeldOut | None:
        found = self.scene.registration
        return found.accuracy if isinstance(found, Registered) else None

    @property
    def covered(self) -> Coverage | None:
        found = self.scene.registration
        return found.coverage if isinstance(found, Registered) else None

    @property
    def segments(self) -> Floats:
        """The data's segments in work coordinates."""
        return self.scene.data.lines.segments

    @property
    def _places(self) -> Floats:
        """Points of the data at which to describe the warp."""
        if self.held_out is not None:
            return self.held_out.position
        if self.raster is not None:
            return np.mgrid[0:1:9j, 0:1:9j].reshape(2, -1).T * self.raster.shape[::-1]
        return middles(thinned(canonical(self.segments)[0], _PLACES))
