"""`superclique experiment`: the two papers' experiments, and sweeps of your own."""

import runpy
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import click

from ..errors import InputError, UnreadableError
from . import options
from .shell import Group

_shared = options.together(
    options.output("DIR", "The folder for the tables and plots."),
    options.seed,
    options.overwrite,
    options.quiet,
)
_trials = click.option("--trials", type=click.IntRange(min=2), help="The number of scenes for each figure.")


def _numbers(_context: click.Context, _option: click.Parameter, text: str | None) -> list[float] | None:
    return None if text is None else [click.FLOAT(number) for number in text.split(",")]


def _settings(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> dict[str, float]:
    if not all("=" in text for text in texts):
        raise click.BadParameter("write NAME=NUMBER")
    return {name: click.FLOAT(number) for name, _, number in (text.partition("=") for text in texts)}


@dataclass(frozen=True)
class _MatcherInFile:
    """A user's function, by its file and name, so that each worker process can load it for itself."""

    path: str
    name: str

    @property
    def __wrapped__(self) -> Any:
        """The function itself, whose file tells whether an unfinished sweep may go on."""
        return _load(self)

    def __call__(self, data: Any, model: Any) -> Any:
        return _load(self)(data, model)


@cache
def _load(matcher: _MatcherInFile) -> Any:
    if not Path(matcher.path).is_file():
        raise UnreadableError(f"a matcher is FILE.py:FUNCTION, and there is no file {matcher.path!r}")
    function = runpy.run_path(matcher.path).get(matcher.name)
    if not callable(function):
        raise InputError(f"{matcher.path} has no function {matcher.name!r}")
    return function


def _matchers(texts: tuple[str, ...]) -> dict[str, _MatcherInFile]:
    matchers = {}
    for path, _, name in (text.rpartition(":") for text in texts):
        if name in matchers:
            raise InputError(f"two matchers are called {name!r}")
        matchers[name] = _MatcherInFile(path, name)
        _load(matchers[name])
    return matchers


@click.group(cls=Group)
def experiment() -> None:
    """Reproduce the papers' experiments, and measure each layer."""


@experiment.command(
    examples=[
        "experiment clutter -o sweep",
        "experiment clutter -o sweep --parameter noise --values 0,5,20 --set clutter=0.5",
        "experiment clutter -o sweep --scene lines --parameter roughness",
        "experiment clutter -o sweep --method integrated --matcher mine.py:match",
    ]
)
@click.option(
    "--scene", type=click.Choice(["points", "lines"]), help="Points (the default), or lines for `match`."
)
@click.option(
    "--parameter", metavar="NAME", help="What to sweep: clutter (the default), missed, noise, warp..."
)
@click.option("--values", metavar="A,B,...", callback=_numbers, help="Its values.")
@click.option(
    "--set", "damage", metavar="NAME=NUMBER", multiple=True, callback=_settings, help="Other damage."
)
@click.option("--size", type=click.IntRange(min=1), help="The number of model points or map lines.")
@_trials
@click.option("--method", "methods", metavar="NAME", multiple=True, help="Run only these methods.")
@click.option("--matcher", metavar="FILE.py:FUNCTION", multiple=True, help="Add a matcher of your own.")
@click.option("--workers", type=click.IntRange(min=1), help="Processes; by default one for each core.")
@_shared
def clutter(output: Path, matcher: tuple[str, ...], workers: int | None, quiet: bool, **chosen: Any) -> None:
    """Compare the methods as one kind of damage grows.

    The methods are nearest, unary, fixed, sequential, integrated, printed and full; on lines, unary, fixed
    and integrated. If a sweep is interrupted, the same command goes on where it stopped.
    """
    from ..experiments.clutter import clutter_experiment
    from ..experiments.workers import worker_processes
    from .progress import shown_progress

    chosen["matchers"] = _matchers(matcher)
    with shown_progress(quiet) as progress, worker_processes(workers) as executor:
        sweep = clutter_experiment(output, executor=executor, progress=progress, **options.given(chosen))
    _finish(sweep, output)


@experiment.command(examples=["experiment grouping -o hedges"])
@_trials
@_shared
def grouping(output: Path, quiet: bool, **chosen: Any) -> None:
    """The grouping paper's hedge experiment, on simulated segments."""
    from ..experiments.grouping import grouping_experiment
    from .progress import shown_progress

    with shown_progress(quiet) as progress:
        counts = grouping_experiment(output, progress=progress, **options.given(chosen))
    _finish(counts, output)


@experiment.command(
    examples=["experiment translation -o shifts", "experiment translation -o shifts --mstar MSTAR"]
)
@click.option(
    "--mstar", metavar="FOLDER", help="MSTAR chips at 15 and 17 degrees, in place of simulated ones."
)
@click.option("--shifts", metavar="A,B,...", callback=_numbers, help="Standard deviations, in pixels.")
@_shared
def translation(output: Path, quiet: bool, **chosen: Any) -> None:
    """The point-set paper's Figure 1: accuracy against an unknown shift."""
    from ..experiments.translation import translation_experiment
    from .progress import shown_progress

    with shown_progress(quiet) as progress:
        accuracy = translation_experiment(output, progress=progress, **options.given(chosen))
    _finish(accuracy, output)


def _finish(result: object, output: Path) -> None:
    click.echo(f"{result}\nThe tables and plots are in {output}.")
