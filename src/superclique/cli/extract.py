"""`superclique extract`: the lines of a radar image, as a vector file."""

from pathlib import Path
from typing import Any

import click

from . import options
from .shell import Command


@click.command(
    cls=Command,
    examples=[
        "extract scene.tif -o lines.gpkg",
        "extract scene.tif --band VV --false-share 0.05 -o sure.geojson",
    ],
)
@click.argument("image")
@options.output("FILE", "The vector file to write: .gpkg, .geojson, .shp and others.")
@click.option("--false-share", type=float, metavar="SHARE", help="The share of lines that may be speckle.")
@click.option("--multilook", type=int, metavar="K", help="Average K x K pixels; found by default.")
@click.option("--crs", metavar="CRS", help="The image's CRS, if it declares none or a wrong one.")
@options.image
@options.scheduler
@options.overwrite
@options.quiet
def extract(
    image: str, output: Path, scheduler: str | None, overwrite: bool, quiet: bool, **chosen: Any
) -> None:
    """Find the ridges, valleys and steps of a radar image."""
    from ..io.cluster import cluster_executor
    from ..io.companions import files_of
    from ..io.layer_files import driver_for
    from ..io.staging import whole_file
    from ..io.text import files_among, printable
    from ..maps.extract import extract_lines
    from ..plot.captions import count_text
    from ..report.layers import write_lines
    from .progress import shown_progress

    driver_for(output)  # an unknown format is refused before the work, not after it
    inputs = [file for path in files_among([image, chosen["mask"]]) for file in files_of(path)]
    with (
        whole_file(output, overwrite=overwrite, inputs=inputs) as staged,
        shown_progress(quiet) as progress,
        cluster_executor(scheduler) as executor,
    ):
        lines = extract_lines(image, executor=executor, progress=progress, **options.given(chosen))
        write_lines(lines, staged)
    for note in lines.attrs["notes"]:
        click.echo(printable(note))
    kinds = [count_text(count, kind) for kind, count in lines["kind"].value_counts().items()]
    click.echo(f"Wrote {', '.join(kinds) or 'no lines'} to {output}.")
