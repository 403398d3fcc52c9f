"""The options of those who keep a register: decisions, zones, and what the results are to show."""

from functools import partial
from typing import Any

import click

from .options import together
from .shell import Option

_option = partial(click.option, cls=Option, heading="Keeping a register")

decisions = _option(
    "--decisions",
    multiple=True,
    metavar="FILE",
    help="Findings marked as confirmed or wrong, in a report or a GIS; may be repeated.",
)
show = _option(
    "--show",
    multiple=True,
    metavar="FIELD",
    help="An attribute of the map to show in the report; may be repeated.  [default: only the id]",
)
keeping = together(
    decisions,
    _option("--zones", metavar="FILE", help="Polygons, such as parishes, to give totals for."),
    _option("--zone-field", metavar="FIELD", help="What names a zone.  [default: its fid]"),
    _option("--period", type=click.Choice(["month", "quarter", "year"]), help="Also give totals by period."),
    show,
    _option(
        "--carry",
        multiple=True,
        metavar="FIELD",
        help="An attribute of line data to carry to the map's features; may be repeated.",
    ),
    _option(
        "--carry-one-way",
        multiple=True,
        metavar="FIELD",
        callback=lambda _, __, names: tuple(
            tuple(name.split(",")) if "," in name else name for name in names
        ),
        help="The same for one that depends on a line's direction, or for two such as left,right.",
    ),
)


def for_results(settings: dict[str, Any], data: list[str], reference: str) -> dict[str, Any]:
    """Take from a command's options those that concern the result's files, and check them at once."""
    from ..io.datasets import is_raster
    from ..io.options import ReadOptions
    from ..io.vector_files import find_layer
    from ..report.extras import Extras

    names = ("zones", "zone_field", "period", "show", "carry", "carry_one_way")
    asked = {name: settings.pop(name) for name in names if name in settings}
    extras, reading = Extras.of(**asked), ReadOptions.among(settings)
    if extras.show or extras.carried:
        is_lines = extras.carried and not is_raster(data[0])
        of_data = find_layer(data[0], reading.for_data).fields if is_lines else None
        extras.check_fields(find_layer(reference, reading.for_map).fields, of_data)
    return asked
