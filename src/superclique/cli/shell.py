"""What every command owes the shell: examples in its help, one line for an error, and an exit status."""

import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from ..errors import SupercliqueError

NOT_REGISTERED = 3  # since click itself gives 1 for bad input and 2 for bad usage
INTERRUPTED = 128 + signal.SIGINT  # the shells' convention


class Option(click.Option):
    """An option that the help page lists under `heading`."""

    def __init__(self, *args: Any, heading: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.heading = heading


class Command(click.Command):
    """A command whose help ends with `examples`, and whose failures end in one plain line."""

    def __init__(self, *args: Any, examples: Sequence[str] = (), **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.examples = examples

    def shown_examples(self, ctx: click.Context) -> Sequence[str]:
        return self.examples

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, "heading", "Options"), []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Examples"):
            for example in self.shown_examples(ctx):
                formatter.write(f"  superclique {example}\n")  # never wrapped, so that it can be pasted
        if self.epilog:
            formatter.write_paragraph()
            formatter.write_text(self.epilog)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _terminating_gently(), warnings.catch_warnings():
                warnings.showwarning = _show_warning
                return super().invoke(ctx)
        except SupercliqueError as error:
            from ..io.text import printable

            raise click.ClickException("\n".join(map(printable, str(error).split("\n")))) from error
        except MemoryError as error:
            raise click.ClickException("there is not enough memory for this job") from error
        except KeyboardInterrupt:
            click.echo("\nInterrupted. Nothing is left half written.", err=True)
            ctx.exit(INTERRUPTED)


class Group(Command, click.Group):
    """A group whose help shows the first example of each of its commands."""

    command_class = Command

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        super().format_options(ctx, formatter)
        self.format_commands(ctx, formatter)

    def shown_examples(self, ctx: click.Context) -> Sequence[str]:
        commands: list[Any] = [self.get_command(ctx, name) for name in self.list_commands(ctx)]
        return [example for command in commands for example in command.shown_examples(ctx)[:1]]


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    click.echo(f"Warning: {message}", err=True)


@contextmanager
def _terminating_gently() -> Iterator[None]:
    """Let a plain `kill` unwind the stack, so that staged files are removed."""
    if threading.current_thread() is not threading.main_thread():  # only that one may handle signals
        yield
        return
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
