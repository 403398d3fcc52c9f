"""What a report may say. It is made to be sent on, so it names files without their folders."""

import os
import re
from pathlib import Path, PurePath
from typing import Any

from ..io.options import files_in
from ..io.text import files_among, printable

_ADDRESS = re.compile(r"\w+://\S*/([^/?\s]*)(\?\S*)?")  # its host and its query can hold a password


def sources_in(summary: dict[str, Any]) -> list[str]:
    """The files that a match was given."""
    inputs = [summary["map"], *(scene["data"] for scene in [summary, *summary["scenes"]])]
    return list(dict.fromkeys(files_among([each["path"] for each in inputs]) + files_in(summary["settings"])))


def public(summary: dict[str, Any]) -> dict[str, Any]:
    """A summary without local paths or control characters."""
    folders = {
        f"{folder}{os.sep}"
        for path in map(Path, sources_in(summary))
        for folder in (path.parent, path.absolute().parent, path.resolve().parent, _from_here(path.parent))
        if PurePath(folder).name
    }
    known = re.compile("|".join(map(re.escape, sorted(folders, key=len, reverse=True))) or "(?!)")

    def cleaned(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: cleaned(item) for key, item in value.items()}
        if isinstance(value, list):
            return [cleaned(item) for item in value]
        return printable(known.sub("", _ADDRESS.sub(r"\1", value))) if isinstance(value, str) else value

    return cleaned(summary)


def _from_here(folder: Path) -> Path:
    """A folder as a note may name it, which is as the user did."""
    return folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
