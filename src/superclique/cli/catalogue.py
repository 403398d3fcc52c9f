"""`superclique catalogue` and `superclique classify`: recognising targets in radar chips."""

from pathlib import Path
from typing import Any

import click

from . import options
from .shell import Command


@click.command(cls=Command, examples=["catalogue training_chips -o vehicles.npz"])
@click.argument("folder", type=click.Path(path_type=Path))
@options.output("FILE", "The catalogue to write.")
@click.option("--window", type=click.IntRange(1), help="Side of the square cut round each target, in pixels.")
@click.option("--peaks", type=click.IntRange(1), help="Scattering peaks kept for each chip.")
@click.option(
    "--shortlist", type=click.IntRange(1), help="Hypotheses that pass the prescreen for each query."
)
@options.overwrite
@options.quiet
def catalogue(folder: Path, output: Path, overwrite: bool, quiet: bool, **settings: Any) -> None:
    """Make a catalogue from a folder of labelled radar chips.

    It takes every MSTAR Phoenix file and image in FOLDER and below it. A Phoenix file names its class and
    azimuth; an image's class is the name of the folder that it lies in.
    """
    from ..catalogue.catalogue import Catalogue
    from ..io.chips import find_chips, read_chip
    from ..io.staging import check_output
    from .progress import shown_progress

    paths = find_chips(folder)
    check_output(output, overwrite=overwrite, inputs=paths)
    labels, poses = zip(*((chip.label, chip.pose) for chip in map(read_chip, paths)), strict=True)
    with shown_progress(quiet) as progress:
        made = Catalogue.from_chips(paths, labels, poses=poses, progress=progress, **options.given(settings))
    made.save(output, overwrite=overwrite)
    click.echo(f"Wrote {len(made):,} chips of {len(made.classes):,} classes to {output}.")


@click.command(cls=Command, examples=["classify vehicles.npz new_chips -o classes.csv"])
@click.argument("file", type=click.Path(path_type=Path))
@click.argument("chips", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "-o", "--output", metavar="CSV", type=click.Path(path_type=Path), help="Write, not print, the table."
)
@click.option("--evidence", type=click.Choice(["both", "peaks", "correlation"]), help="What to judge by.")
@click.option(
    "--none-prior",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="Prior probability of a target that is not in the catalogue.",
)
@options.overwrite
@options.quiet
def classify(
    file: Path, chips: tuple[Path, ...], output: Path | None, overwrite: bool, quiet: bool, **settings: Any
) -> None:
    """Say which class of a catalogue each radar chip shows.

    CHIPS are files or folders. For each chip the table has the class, its probability, the probability of
    "none of these", and the best catalogue entry's number, pose and correlation.
    """
    import pandas as pd

    from ..catalogue.catalogue import Catalogue
    from ..errors import InputError
    from ..io.chips import find_chips
    from ..io.spreadsheet import write_csv
    from ..io.staging import check_output, whole_file
    from .progress import shown_progress

    paths = [path for given in chips for path in (find_chips(given) if given.is_dir() else [given])]
    if output is not None:
        check_output(output, overwrite=overwrite, inputs=[file, *paths])
    known = Catalogue.load(file)
    if not known.has_chips:
        raise InputError(f"{file} is a catalogue of point sets, which cannot classify chips")
    with shown_progress(quiet) as progress:
        found = known.classify(paths, progress=progress, **options.given(settings))
    table = pd.DataFrame({"chip": map(str, paths)} | found.columns()).round(4)
    if output is None:
        click.echo(table.to_string(index=False, na_rep=""))
        return
    with whole_file(output, overwrite=overwrite) as staged:
        write_csv(table, staged)
    click.echo(f"Wrote the classes of {len(table):,} chips to {output}.")
