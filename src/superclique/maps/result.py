"""What `match` returns: its outcome, and the ways to show it."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import geopandas

from ..plot.captions import plain_lines
from ..plot.notebook import summary_html
from .control import controls_of, coverage_of, links_of
from .outcome import Outcome
from .summary import summarise
from .view import view_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class MatchResult(Outcome):
    """An `Outcome` (verdict, pairs, transform, accuracy, changes), with its layers, summary and plot."""

    scenes: tuple["MatchResult", ...]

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

    def summary(self) -> dict[str, Any]:
        """The verdict, pose, accuracy, totals and settings as plain values: the content of summary.json."""
        return summarise(self)

    def plot(self, ax: "Axes | None" = None, *, before: bool = False, residuals: bool = False) -> "Axes":
        """Draw the data with the map on it, coloured by status, or with `before` as it was given.

        For an image the axes are its pixel coordinates. `residuals` adds the held-out residuals as arrows.
        """
        from ..plot.axes import plot_view

        return plot_view(view_of(self), ax, before=before, residuals=residuals)

    def __str__(self) -> str:
        return plain_lines(self.summary())

    def __repr__(self) -> str:
        return f"<MatchResult {self.verdict}: {len(self.pairs):,} pairs>"

    def _repr_html_(self) -> str:
        return summary_html(self.summary())
