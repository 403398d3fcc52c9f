"""`superclique demo`: a whole job on a simulated scene, with no download."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from . import options
from .match import announce, match_into
from .shell import Command

if TYPE_CHECKING:
    from ..experiments.simulate import RadarScene

IMAGE, MAP = "simulated_radar.tif", "simulated_hedges.gpkg"


def demo_scene() -> "RadarScene":
    """Three kilometres of hedged farmland, as a mean of a few Sentinel-1 dates might show them."""
    from ..experiments.simulate import simulate_radar

    return simulate_radar(800, seed=5, shift=70, warp=10, looks=8, contrast=5, removed=0.05, unmapped=0.05)


@click.command(cls=Command, examples=["demo", "demo -o first-try"])
@options.output("DIR", "The folder for the scene and its results.", default="superclique-demo")
@options.overwrite
@options.quiet
@click.pass_context
def demo(ctx: click.Context, output: Path, overwrite: bool, quiet: bool) -> None:
    """Match a simulated radar image to its out-of-date hedge map."""
    from ..io.staging import whole_folder
    from ..report.results import check_results_folder
    from .progress import shown_progress

    check_results_folder(output, overwrite=overwrite, inputs=())
    image, hedges = str(output / IMAGE), str(output / MAP)
    click.echo(f"Simulating a scene, then running: superclique match {image} {hedges} -o {output}")
    with shown_progress(quiet) as progress:
        scene = demo_scene()
        with whole_folder(output, [IMAGE, MAP], overwrite=overwrite) as stage:
            scene.image.write(stage / IMAGE, compress=True)
            scene.write_map(stage / MAP)
        result = match_into(output, [image], hedges, overwrite=overwrite, progress=progress)
    announce(ctx, result, output, quiet)
    called = (result.features["status"] == "missing").to_numpy()
    click.echo(
        f"The simulator's truth: the error is {scene.image.error(result.to_map):.2f} pixels. "
        f"{scene.removed.sum()} hedges were removed, and {scene.removed[called].sum()} of the "
        f"{called.sum()} called missing are among them."
    )
