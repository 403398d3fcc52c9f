"""`superclique batch`: a folder of scenes against one map."""

from pathlib import Path
from typing import Any

import click

from . import options, register
from .shell import NOT_REGISTERED, Command


@click.command(
    cls=Command,
    examples=[
        "batch scenes/ hedges.gpkg -o results",
        "batch scenes/ hedges.gpkg --pattern '**/*_VV.tif' --scheduler tcp://head:8786 -o results",
    ],
    epilog="Exit status: 0 all registered, 1 any bad input, 2 bad usage, 3 some ambiguous or failed.",
)
@click.argument("folder")
@click.argument("reference", metavar="MAP")
@options.output("DIR", "The folder for scenes.csv and each scene's results.")
@click.option("--pattern", metavar="GLOB", help="Which files are scenes.  [default: the folder's images]")
@options.matching
@register.show
@click.pass_context
def batch(ctx: click.Context, output: Path, quiet: bool, scheduler: str | None, **chosen: Any) -> None:
    """Match each image in a folder to one map, and write one table.

    A bad scene is reported and does not stop the rest. A second run skips the scenes that are done.
    """
    from ..io.cluster import cluster_executor
    from ..io.text import printable
    from ..report.batch import TABLE, match_batch
    from .progress import shown_progress

    with shown_progress(quiet) as progress, cluster_executor(scheduler) as executor:
        table = match_batch(output=output, executor=executor, progress=progress, **options.given(chosen))
    unregistered = table[table["verdict"] != "registered"]
    for row in unregistered.itertuples():
        click.echo(printable(f"{row.scene}: {row.verdict}. {row.reason}"), err=True)
    verdicts = ", ".join(f"{count} {verdict}" for verdict, count in table["verdict"].value_counts().items())
    click.echo(f"Scenes: {verdicts}; {table['skipped'].sum()} done before. The table is {output / TABLE}")
    ctx.exit(1 if (table["verdict"] == "error").any() else NOT_REGISTERED if len(unregistered) else 0)
