"""`superclique extract`: the lines of a radar image, as a vector file."""

from pathlib import Path

import click

from . import options
from .shell import Command


@click.command(cls=Command, examples=["extract scene.tif -o lines.gpkg"])
@click.argument("image")
@options.output("FILE", "The vector file to write.")
@options.overwrite
@options.quiet
def extract(image: str, output: Path, overwrite: bool, quiet: bool) -> None:
    """Find the ridges, valleys and steps of a radar image."""
    import superclique

    from ..io.staging import whole_file
    from .progress import shown_progress

    with whole_file(output, overwrite=overwrite, inputs=[image]) as staged, shown_progress(quiet) as progress:
        lines = superclique.extract_lines(image, progress=progress)
        lines.to_file(staged)
    click.echo(f"Wrote {len(lines):,} lines to {output}.")
