"""`superclique apply`: carry another layer or raster through a saved transform."""

from pathlib import Path
from typing import Any

import click

from . import options
from .shell import Command


@click.command(
    cls=Command,
    examples=[
        "apply results/transform.json floods.gpkg -o floods_on_map.gpkg",
        "apply results/transform.json classes.tif -o classes_on_map.tif",
        "apply results/transform.json parcels.shp --to data -o parcels_on_image.gpkg",
    ],
)
@click.argument("transform")
@click.argument("source")
@options.output("FILE", "A vector file; for a raster a .tif (resampled), .vrt or .points (control points).")
@click.option("--to", type=click.Choice(["map", "data"]), help="Where SOURCE goes.  [default: map]")
@click.option("--crs", help="The CRS of SOURCE, if it declares none or a wrong one.")
@click.option("--layer", help="The layer of a vector file that has several.")
@click.option("--densify", type=float, metavar="LENGTH", help="Divide longer edges, so that they can bend.")
@click.option("--georeferencing", type=click.Choice(["affine", "gcps", "none"]), help="Which to trust.")
@click.option(
    "--resampling", type=click.Choice(["bilinear", "nearest"]), help="[default: by what each band holds]"
)
@click.option("--remote", is_flag=True, help="Allow SOURCE to be read from the network.")
@options.overwrite
@options.quiet
def apply(transform: str, source: str, output: Path, quiet: bool, **chosen: Any) -> None:
    """Carry a layer or a raster through the transform of a match."""
    import superclique

    from .progress import shown_progress

    with shown_progress(quiet) as progress:
        superclique.apply_transform(transform, source, output, progress=progress, **options.given(chosen))
    click.echo(f"Wrote {output}.")
