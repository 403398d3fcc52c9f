"""`superclique demo`: a whole job on a simulated scene, with no download."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from . import options
from .match import announce, match_into
from .shell import Command

if TYPE_CHECKING:
    from ..experiments.simulate.country.scene import CountryScene
    from ..maps.result import MatchResult

MAP = "simulated_hedges.gpkg"


def demo_scene() -> "CountryScene":
    """Three kilometres of farmland with roads and woods, as Sentinel-1 might show them over a year."""
    from ..experiments.simulate.country.scene import simulate_country

    return simulate_country(800, seed=5, dates=8, revisit=48, shift=70, warp=10, planted=0.08, during=0.5)


@click.command(cls=Command, examples=["demo", "demo -o first-try"])
@options.output("DIR", "The folder for the scene and its results.", default="superclique-demo")
@options.overwrite
@options.quiet
@click.pass_context
def demo(ctx: click.Context, output: Path, overwrite: bool, quiet: bool) -> None:
    """Match a year of simulated radar images to their out-of-date hedge map."""
    from ..io.staging import whole_folder
    from ..report.results import check_results_folder
    from .progress import shown_progress

    check_results_folder(output, overwrite=overwrite, inputs=())
    images, hedges = output / "simulated_*.tif", str(output / MAP)
    click.echo(f"Simulating a scene, then running: superclique match {images} {hedges} -o {output}")
    with shown_progress(quiet) as progress:
        scene = demo_scene()
        names = [image.name for image in scene.images]
        with whole_folder(output, [*names, MAP], overwrite=overwrite) as stage:
            scene.write(stage, compress=True)
            scene.write_register(stage / MAP)
        paths = [str(output / name) for name in names]
        result = match_into(output, paths, hedges, overwrite=overwrite, progress=progress)
    announce(ctx, result, output, quiet)
    click.echo(_against_truth(scene, result))


def _against_truth(scene: "CountryScene", result: "MatchResult") -> str:
    from ..experiments.simulate.country.scene import precision_recall

    lines = [f"The simulator's truth: the error is {scene.images[0].error(result.to_map):.2f} pixels."]
    for name, found, true in (("gone", result.gone, scene.gone), ("new", result.new, scene.new)):
        precision, recall = precision_recall(found, true)
        lines.append(
            f"Of {true.length.sum() / 1000:.1f} km that are {name}, {recall:.0%} were found, "
            f"and {precision:.0%} of what is called {name} is so."
        )
    return "\n".join(lines)
