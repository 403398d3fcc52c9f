"""Knowing whether a GeoPackage has been changed since it was written here.

SQLite counts a file's transactions in its header. The seal is that count, kept in the file's metadata.
"""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

KEY = "SUPERCLIQUE_SEAL"
_COUNTER = slice(24, 28)  # the bytes of the file change counter, as in SQLite's file format


def seal(path: Path) -> None:
    """Seal a GeoPackage that was written with the layer metadata `{KEY: "open"}`."""
    with closing(sqlite3.connect(path)) as file, file:
        file.execute("PRAGMA synchronous = OFF")  # staging flushes it
        file.execute(
            "UPDATE gpkg_metadata SET metadata = replace(metadata, ?, ?)",
            (_item("open"), _item(_count(path) + 1)),
        )


def is_sealed(path: Path) -> bool:
    """Whether a file is a GeoPackage that was sealed, and that no program has written to since."""
    address = f"{path.absolute().as_uri()}?immutable=1"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as file:
        query = "SELECT count(*) FROM gpkg_metadata WHERE instr(metadata, ?)"
        return file.execute(query, (_item(_count(path)),)).fetchone()[0] > 0
    return False


def _item(value: object) -> str:
    return f'key="{KEY}">{value}<'


def _count(path: Path) -> int:
    with path.open("rb") as file:
        return int.from_bytes(file.read(_COUNTER.stop)[_COUNTER])
