"""The command: options, progress, messages and exit codes.

A command is the function of the same name in its module. Those modules import the library inside their
functions, so that `--help` loads nothing but click.
"""

import atexit
import gc
from importlib import import_module

import click

from .. import __version__
from .shell import Command, Group

COMMANDS = {  # name: module, in the order of the help page
    "demo": "demo",
    "match": "match",
    "update": "update",
    "extract": "extract",
    "apply": "apply",
    "batch": "batch",
    "catalogue": "catalogue",
    "classify": "catalogue",
    "experiment": "experiment",
}


class LazyGroup(Group):
    """A group that imports a command's module when the command is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> Command | None:
        if cmd_name not in COMMANDS:
            return None
        return getattr(import_module(f".{COMMANDS[cmd_name]}", __name__), cmd_name)


@click.group(
    cls=LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit status: 0 done, 1 bad input, 2 bad usage, 3 ambiguous or failed, 130 interrupted.",
)
@click.version_option(__version__, prog_name="superclique")
def main() -> None:
    """Match lines in radar images to vector maps: which is which, how the image lies, what has changed."""
    # The libraries make a million objects that live as long as the process. Searching those for garbage,
    # while they load and again at exit, would take a fifth of a small job's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
