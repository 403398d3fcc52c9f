"""What `match` returns: its outcome, and the ways to show it."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import geopandas
import pandas

from ..changes.editing.carrying import OneWay, carry
from ..changes.editing.decisions import Settlement, settle
from ..changes.editing.edition import THRESHOLD, Edition
from ..errors import InputError, NotRegisteredError
from ..io.decisions import read_decisions
from ..io.text import listed
from ..plot.captions import plain_lines
from ..plot.notebook import summary_html
from .control import controls_of, coverage_of, links_of
from .edition import edition_of, register_of, tolerance_of
from .outcome import Outcome
from .summary import counted, overview, passing
from .view import view_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class MatchResult(Outcome):
    """What `match` has found, in the user's ids, coordinates and units, and what can be made of it.

    Only a registered match claims pairs or changes, and has a transform. Tables and layers are built on first
    use.

    Attributes
    ----------
    settings : dict
        The options that the match ran with.
    scenes : tuple of MatchResult
        If several images were given, the result for each, by date. The changes then draw on all that
        registered, and all else is that of the first that did.
    decided : GeoDataFrame
        The decisions that `match` was given. `decisions` says what came of each.

    Examples
    --------
    >>> import superclique
    >>> lines = superclique.simulate_fields(300)
    >>> result = superclique.match(lines + [40, -25], lines)
    >>> result.verdict, result.features["status"].mode()[0]
    ('registered', 'matched')
    """

    scenes: tuple["MatchResult", ...] = ()
    decided: geopandas.GeoDataFrame = field(default_factory=lambda: read_decisions(None, None))

    @cached_property
    def tolerance(self) -> float:
        """The distance within which two lines count as the same one, in the unit of `accuracy`."""
        return tolerance_of(self)

    @cached_property
    def settlement(self) -> Settlement:
        """Which decision settles each loss, new line and feature."""
        if not len(self.decided) or self.verdict != "registered":
            return Settlement.none(self.decided, len(self.gone), len(self.new), len(self.features))
        register = register_of(self.inputs.map_layer, self.tolerance, self.settings)
        return settle(register, self.gone, self.new, self.decided)

    @property
    def decisions(self) -> geopandas.GeoDataFrame:
        """Every decision that `match` was given, with its `outcome` and the `reason` for that."""
        return self.settlement.decisions

    @cached_property
    def findings(self) -> geopandas.GeoDataFrame:
        """`gone` and `new` as one table, with the `change` that each is, and its `decision` and `note`.

        Fill in `decision`, and it serves as the `decisions` of a later run.
        """
        parts = (("gone", self.gone), ("new", self.new))
        table = pandas.concat(
            [self.settlement.marked(part, change).assign(change=change) for change, part in parts],
            ignore_index=True,
        )
        table["map_id"] = pandas.Series(self.gone["map_id"].to_numpy(object), dtype=object)
        columns = ["change", "map_id", "probability", "length", "date", "after", "by", "decision", "note"]
        return table.reindex(columns=[*columns, "geometry"])

    def updated(self, threshold: float = THRESHOLD, decisions: Any = None) -> geopandas.GeoDataFrame:
        """The next edition of the map: gaps cut out, losses removed, and new lines joined to the network.

        Parameters
        ----------
        threshold : float, default 0.5
            The least probability at which a finding is acted on, where nobody has decided.
        decisions : path, GeoDataFrame or a list of them, optional
            Decisions besides those that `match` was given.

        Returns
        -------
        GeoDataFrame
            With the map's index and columns. New features have new ids. Columns that hold a length or an
            area are brought up to date.

        Raises
        ------
        NotRegisteredError
            Unless the match is registered.

        See Also
        --------
        edition : The same, with the log of what was done.

        Examples
        --------
        >>> import superclique
        >>> lines = superclique.simulate_fields(400)
        >>> result = superclique.match(lines, lines[1:])
        >>> len(result.updated()) - len(result.reference)
        1
        """
        return self.edition(threshold, decisions).features

    def edition(self, threshold: float = THRESHOLD, decisions: Any = None) -> Edition:
        """The next edition of the map with its change log.

        Parameters
        ----------
        threshold, decisions
            As in `updated`.

        Returns
        -------
        Edition
            The `features` that `updated` returns, the change `log`, and what came of the `decisions`.

        Examples
        --------
        >>> import superclique
        >>> lines = superclique.simulate_fields(400)
        >>> superclique.match(lines, lines[1:]).edition().log["action"].tolist()
        ['added']
        """
        if self.verdict != "registered":
            raise NotRegisteredError(
                f"The match is {self.verdict}, so it has found no changes: {self.reason}."
            )
        layer = self.inputs.map_layer
        return edition_of(
            layer,
            (self.gone, self.new, self.features["status"]),
            read_decisions([self.decided, *listed(decisions)], layer.crs),
            tolerance=self.tolerance,
            settings=self.settings,
            threshold=threshold,
        )

    def carried(
        self, fields: str | Sequence[str] = (), *, one_way: str | Sequence[OneWay] = (), to: str = "map"
    ) -> pandas.DataFrame:
        """Carry attributes between two maps: each feature gets the value that most of its paired length has.

        Parameters
        ----------
        fields : str or a sequence of them
            Attributes that do not depend on a line's direction.
        one_way : str or a sequence of str and (str, str)
            Those that do. Where partners are drawn in opposite directions, a signed number or a word such as
            "yes", "forward" or "FT" is reversed, and a pair of fields such as ("left", "right") is swapped.
        to : {"map", "data"}
            The side that receives them.

        Returns
        -------
        DataFrame
            A row for each feature of that side, by its id. For each field: the value; NAME_share, the share
            of the paired length that has it; and NAME_conflict, true if a tenth or more has another value,
            or the feature itself has.

        Examples
        --------
        >>> import geopandas, shapely, superclique
        >>> lines = superclique.simulate_fields(400)
        >>> survey = geopandas.GeoDataFrame(geometry=shapely.linestrings(lines[:, ::-1])).assign(slope=3)
        >>> int(superclique.match(survey, lines).carried(one_way="slope")["slope"][0])
        -3
        """
        if self.raster is not None:
            raise InputError("Attributes are carried between two maps, and an image has none.")
        if to not in ("map", "data"):
            raise InputError(f"to must be map or data, not {to!r}.")
        tables, other = {"map": self.reference, "data": self.lines}, "data" if to == "map" else "map"
        pairs = self.pairs.rename(columns={f"{other}_id": "source", f"{to}_id": "target"})
        return carry(tables[other], tables[to], pairs, listed(fields), listed(one_way))

    @cached_property
    def links(self) -> geopandas.GeoDataFrame:
        """For each pair, a line from the data to the map, in the map's coordinates."""
        return links_of(self)

    @cached_property
    def controls(self) -> geopandas.GeoDataFrame:
        """For each held-out block, its residual as a line in the map's coordinates."""
        return controls_of(self)

    @cached_property
    def coverage(self) -> geopandas.GeoDataFrame:
        """Square blocks in the map's coordinates, and whether the registration `holds` in each."""
        return coverage_of(self)

    def summary(self, *, pair_each: bool = False) -> dict[str, Any]:
        """The verdict, pose, accuracy, totals and settings as plain values: the content of summary.json.

        Parameters
        ----------
        pair_each : bool
            Extract and pair the lines of every image of a series, to count them in its entry of `scenes`.
            That takes longer than all else.

        Returns
        -------
        dict

        Examples
        --------
        >>> import superclique
        >>> lines = superclique.simulate_fields(300)
        >>> [round(each) for each in superclique.match(lines + [40, -25], lines).summary()["pose"]["shift"]]
        [-40, 25]
        """
        summary = counted(deepcopy(self._overview), self)
        summary["scenes"] = [
            counted(described, passing(self, scene)) if pair_each or scene.scene is self.scene else described
            for described, scene in zip(summary["scenes"], self.scenes, strict=True)
        ]
        return summary

    @cached_property
    def _overview(self) -> dict[str, Any]:
        return overview(self, self.decisions)

    def plot(self, ax: "Axes | None" = None, *, before: bool = False, residuals: bool = False) -> "Axes":
        """Draw the data with the map on it, coloured by status.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default those of a new figure.
        before : bool
            Draw the map as it was given.
        residuals : bool
            Add the held-out residuals as arrows.

        Returns
        -------
        matplotlib.axes.Axes
            For an image, in its pixel coordinates.

        Examples
        --------
        >>> import superclique
        >>> lines = superclique.simulate_fields(300)
        >>> superclique.match(lines + [40, -25], lines).plot().get_title()
        'Registered'
        """
        from ..plot.axes import plot_view

        return plot_view(view_of(self), ax, before=before, residuals=residuals)

    def __str__(self) -> str:
        return plain_lines(self._overview)

    def __repr__(self) -> str:
        return f"<MatchResult {self.verdict}: {len(self.inputs.map_layer):,} map features>"

    def _repr_html_(self) -> str:
        return summary_html(self._overview)
