"""`superclique match`: from an image or lines, and a map, to a folder of results."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from . import options, register
from .shell import NOT_REGISTERED, Command

if TYPE_CHECKING:
    from ..maps.result import MatchResult
    from ..progress import Progress


@click.command(
    cls=Command,
    examples=[
        "match scene.tif hedges.gpkg -o results",
        "match march.tif june.tif october.tif hedges.gpkg -o results",
        "match scene.tif county.gpkg --layer hedges --id-field ref --max-shift 1000 -o results",
        "match 2025/*.tif hedges.gpkg --decisions decisions.geojson --zones parishes.gpkg -o results",
        "match scan.png roads.shp --pose any -o results",
        "match survey.geojson roads.gpkg -o results",
    ],
    epilog="Exit status: 0 registered, 1 bad input, 2 bad usage, 3 ambiguous or failed.",
)
@click.argument("data", nargs=-1, required=True)
@click.argument("reference", metavar="MAP")
@options.output("DIR", "The folder for the results.")
@click.option(
    "--dates",
    metavar="DATES",
    callback=lambda ctx, option, text: text and [date.strip() for date in text.split(",")],
    help="When each image was taken, as 2024-01-05,2024-01-17.  [default: from tags and names]",
)
@click.option("--pair-each", is_flag=True, help="Write matches.csv for every image of a series. It is slow.")
@options.matching
@register.keeping
@click.pass_context
def match(
    ctx: click.Context, data: tuple[str, ...], reference: str, output: Path, quiet: bool, **chosen: Any
) -> None:
    """Register an image or lines to a map, and say what has changed.

    DATA is a radar image or product, several dates of one place, or a vector file. MAP is a vector file
    of lines or polygons in any CRS.
    """
    from .progress import shown_progress

    with shown_progress(quiet) as progress:
        result = match_into(output, list(data), reference, progress=progress, **options.given(chosen))
    announce(ctx, result, output, quiet)


def match_into(
    output: Path,
    data: list[str],
    reference: str,
    *,
    overwrite: bool,
    progress: "Progress | None",
    scheduler: str | None = None,
    **settings: Any,
) -> "MatchResult":
    """Match and write the results, having first made sure that they may be written."""
    import superclique

    from ..io.cluster import cluster_executor
    from ..io.options import files_in
    from ..io.text import files_among
    from ..report.results import check_results_folder, write_results

    asked = register.for_results(settings, data, reference)
    asked |= {name: settings.pop(name) for name in ("resample", "pair_each") if name in settings}
    inputs = [*data, reference, *files_in(settings), *files_among(asked.get("zones"))]
    check_results_folder(output, overwrite=overwrite, inputs=inputs)
    with cluster_executor(scheduler) as executor:
        result = superclique.match(data, reference, executor=executor, progress=progress, **settings)
    write_results(result, output, overwrite=overwrite, progress=progress, **asked)
    return result


def announce(ctx: click.Context, result: "MatchResult", output: Path, quiet: bool) -> None:
    """Say what was found and where it is. Unless it is registered, exit."""
    from ..io.text import printable

    for note in () if quiet else result.summary()["notes"]:
        click.echo(printable(note), err=True)
    click.echo(str(result))
    click.echo(f"Results are in {output}. Start with {output / 'report.html'}")
    if result.verdict != "registered":
        ctx.exit(NOT_REGISTERED)
