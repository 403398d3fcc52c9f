"""The finished trials of a sweep, kept on disk so that an interrupted one can go on."""

import inspect
import json
import linecache
import warnings
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import OutputError
from ..io.staging import whole_file

NAME = "unfinished.jsonl"
VERSION = 1  # of the format, which this module defines


@dataclass(frozen=True)
class Journal:
    """A line of JSON for the settings, then one for each outcome, in order."""

    path: Path

    def resume(
        self, settings: dict[str, Any], matchers: Mapping[str, Callable], overwrite: bool
    ) -> list[Any]:
        """The outcomes so far. Those of other settings or matchers are refused, unless to `overwrite`."""
        sources = {"sources": list(map(_checksum, matchers.values()))}
        heading = json.loads(json.dumps({"version": VERSION} | settings | sources))
        try:
            # What follows the last line break was cut short.
            lines = self.path.read_text("utf-8").split("\n")[:-1] if self.path.exists() else []
            found, *rest = [json.loads(line) for line in lines] or [heading]
            # Release 0.1.0 kept no sources, and a matcher that never finished a trial may be mended.
            found = sources | found if rest else found | sources
            outcomes = rest if found | {"superclique": None} == heading | {"superclique": None} else None
        except (TypeError, ValueError):
            outcomes = None
        except OSError as error:
            raise OutputError(f"cannot read {self.path}: {error.strerror}") from error
        if outcomes is None and not overwrite:
            raise OutputError(
                f"{self.path} is from a sweep with other settings or edited matchers, or is damaged: "
                "start afresh with --overwrite (overwrite=True in Python)"
            )
        if outcomes and found != heading:
            warnings.warn(
                f"The first {len(outcomes)} trials in {self.path} were run by superclique "
                f"{found.get('superclique')}. Delete that file to run them again with this release.",
                stacklevel=3,
            )
            heading = found
        with whole_file(self.path, overwrite=True) as staged:
            staged.write_text("\n".join([*map(json.dumps, [heading, *(outcomes or [])]), ""]), "utf-8")
        return outcomes or []

    def add(self, outcome: Any) -> None:
        try:
            with self.path.open("a", encoding="utf-8") as file:
                print(json.dumps(outcome), file=file)
        except OSError as error:
            raise OutputError(f"cannot write {self.path}: {error.strerror}") from error


def _checksum(matcher: Callable) -> int:
    """Of the file, or the notebook's cell, that defines a function, a partial one or a callable object."""
    function = inspect.unwrap(getattr(matcher, "func", matcher))
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    return zlib.crc32("".join(linecache.getlines(code.co_filename) if code else "").encode())
