"""`superclique update`: from a folder of results to the next edition of the map."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from . import options
from .register import decisions
from .shell import Command

if TYPE_CHECKING:
    import pandas


@click.command(
    cls=Command,
    examples=[
        "update results -o hedges_2025.gpkg",
        "update results --decisions decisions.geojson --threshold 0.9 -o hedges_2025.gpkg",
    ],
)
@click.argument("results")
@options.output("FILE", "The new edition. Its change log is written beside it.")
@decisions
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    metavar="P",
    help="The least probability at which an undecided finding is acted on.  [default: 0.5]",
)
@click.option("--map", "reference", metavar="FILE", help="The map, if it has moved since the match.")
@options.overwrite
def update(results: str, output: Path, **chosen: Any) -> None:
    """Write the next edition of a map: losses cut out, and new lines added.

    RESULTS is the folder of a match. Decisions come first, and then the threshold. The map itself is never
    written to.
    """
    import superclique

    from ..plot.captions import misfit_lines

    edition = superclique.update_map(results, output, **options.given(chosen))
    for line in (*_actions(edition.log), *misfit_lines(edition.decisions.to_dict("records"))):
        click.echo(line)
    log = output.with_name(f"{output.stem}_changes.csv")
    click.echo(f"Wrote {output}, with {len(edition.features):,} features. Its change log is {log}")


def _actions(log: Any) -> list[str]:
    from ..plot.captions import count_text, length_text

    def line(action: str, noun: str, rows: "pandas.DataFrame") -> str:
        count = len(rows) if noun != "feature" else rows["map_id"].nunique()
        length = length_text(rows["length"].sum(), "m" if log.crs else "units")
        decided = (rows["basis"] == "decision").sum()
        return f"  {action.capitalize():<10}{length:>9}   {count_text(count, noun)}, {decided:,} by decision"

    nouns = {"removed": "feature", "cut": "gap", "added": "line", "kept": "finding", "left out": "line"}
    return [line(action, noun, log[log["action"] == action]) for action, noun in nouns.items()]
