"""Options that several commands share, each defined once.

An option's parameter has the name of the library's keyword, so commands pass them on as they are.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from .shell import Option

Decorator = Callable[[Any], Any]


def together(*options: Decorator) -> Decorator:
    """Several options as one decorator, in the order given."""

    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def output(metavar: str, description: str, default: str | None = None) -> Decorator:
    """`-o`, a file or a folder. Without a default it is required."""
    need: dict[str, Any] = {"default": default, "show_default": True} if default else {"required": True}
    path = click.Path(path_type=Path)
    return click.option("-o", "--output", metavar=metavar, type=path, help=description, **need)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user set, so that the library's defaults stay the only ones."""
    return {name: value for name, value in options.items() if value is not None and value != ()}


overwrite = click.option("--overwrite", is_flag=True, help="Replace earlier results.")
quiet = click.option("-q", "--quiet", is_flag=True, help="Show no progress.")
seed = click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Random seed.")

scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run on a Dask cluster, as tcp://HOST:8786.")
resample = click.option("--resample", is_flag=True, help="Also write the image resampled onto the map.")

_search = partial(click.option, cls=Option, heading="The search")
search = together(
    _search(
        "--max-shift",
        type=float,
        metavar="LENGTH",
        help="The largest shift, in metres if there is a CRS; inf searches the whole map.  "
        "[default: 300 m or 30 pixels, whichever is more]",
    ),
    _search(
        "--pose",
        type=click.Choice(["near", "any"]),
        help="With any, position, rotation, scale and handedness are all unknown.  [default: near]",
    ),
    _search(
        "--warp",
        type=click.Choice(["auto", "shift", "similarity", "affine"]),
        help="The kind of correction.  [default: auto, as supple as held-out lines allow]",
    ),
    _search(
        "--noise", type=float, metavar="LENGTH", help="The error of a line's ends.  [default: estimated]"
    ),
    _search("--dem", metavar="FILE", help="An elevation model, for images without terrain correction."),
    _search("--ties", metavar="FILE", help="Tie points to start from: CSV, or QGIS's .points."),
)

_image = partial(click.option, cls=Option, heading="Reading an image")
image = together(
    _image(
        "--band", multiple=True, metavar="BAND", help="A number or a name; may be repeated.  [default: all]"
    ),
    _image(
        "--scale",
        type=click.Choice(["amplitude", "power", "db", "complex"], case_sensitive=False),
        help="What the pixels hold.  [default: guessed, and reported]",
    ),
    _image("--mask", metavar="FILE", help="Non-zero pixels or polygons to leave out."),
    _image(
        "--georeferencing",
        type=click.Choice(["affine", "gcps", "none"]),
        help="Which to trust, where an image has both.",
    ),
    _image("--remote", is_flag=True, default=None, help="Allow inputs to be read from the network."),
)


def _selection(side: str, prefix: str) -> Decorator:
    option = partial(click.option, cls=Option, heading=f"Reading the {side}")
    return together(
        option(f"--{side}-crs", metavar="CRS", help="Its CRS, if it declares none or a wrong one."),
        option(f"--{prefix}layer", metavar="NAME", help="The layer of a vector file that has several."),
        option(f"--{prefix}where", metavar="SQL", help="Only the features that meet this condition."),
        option(f"--{prefix}id-field", metavar="FIELD", help="What identifies a feature.  [default: its fid]"),
        option(f"--{prefix}class-field", metavar="FIELD", help="A class, to break ties between two maps."),
        option(f"--{prefix}encoding", metavar="NAME", help="The encoding of its text, such as latin1."),
    )


_shapes = partial(click.option, cls=Option, heading="Reading the map")
matching = together(
    resample,
    scheduler,
    overwrite,
    quiet,
    search,
    image,
    _selection("map", ""),
    _shapes(
        "--polygons",
        type=click.Choice(["auto", "outline", "centre"]),
        help="Match outlines or centre lines.  [default: auto, centre lines of thin ones]",
    ),
    _shapes(
        "--simplify", type=float, metavar="LENGTH", help="How far segments may stray from a winding line."
    ),
    _selection("data", "data-"),
)
"""The options that the commands `match` and `batch` share."""
