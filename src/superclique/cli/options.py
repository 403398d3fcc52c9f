"""Options that several commands share, each defined once.

An option's parameter has the name of the library's keyword, so commands pass them on as they are.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Any], Any]


def together(*options: Decorator) -> Decorator:
    """Several options as one decorator, in the order given."""

    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def output(metavar: str, description: str) -> Decorator:
    """The required `-o`, a file or a folder."""
    path = click.Path(path_type=Path)
    return click.option("-o", "--output", metavar=metavar, type=path, required=True, help=description)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user set, so that the library's defaults stay the only ones."""
    return {name: value for name, value in options.items() if value is not None and value != ()}


overwrite = click.option("--overwrite", is_flag=True, help="Replace earlier results.")
quiet = click.option("-q", "--quiet", is_flag=True, help="Show no progress.")
seed = click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Random seed.")
