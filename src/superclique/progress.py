"""How long work tells its caller how far it has come."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called as `progress(stage, done, total)`."""


def silent(stage: str, done: int, total: int) -> None:
    """The `Progress` of a caller who gave none."""
