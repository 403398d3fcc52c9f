"""Tables of text as people save them: with any usual separator, and perhaps a title above the header."""

import io
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pandas

from ..errors import InputError

_TITLE_LINES = 100  # a judgement: a header lies no further down than this
# The first cell of a row that is no data; but not an id such as #12, or an error such as #N/A.
_REMARK = r"(?i)#(\s|[a-z]+(\s|$)|$)|```|(total|sum|mean)$"


class Table(NamedTuple):
    """A `header` as written, its `names` without case, spaces, punctuation or units, and `rows` of text.

    The rows are indexed by their line in the file, and their columns by position.
    """

    header: list[str]
    names: list[str]
    rows: pandas.DataFrame


def read_text(path: Path, encoding: str | None = None, errors: str = "strict") -> str:
    """A file's text: by default in UTF-8, or in the UTF-16 of a spreadsheet's "Unicode text"."""
    raw = path.read_bytes()
    return raw.decode(encoding or json.detect_encoding(raw), errors)


def read_table(
    text: str, is_header: Callable[[list[str]], bool], path: Path, separators: str = ",;\t|"
) -> Table | None:
    """The table under the first line that some separator splits into names that `is_header` accepts."""
    lines = io.StringIO(text.replace("\0", ""), newline=None).readlines()  # fixed-width exports pad with NUL
    for start, line in enumerate(lines[:_TITLE_LINES]):
        for separator in separators:
            if is_header(_names(line.split(separator))):
                return _table(lines, start, separator, path)
    return None


def _names(cells: list[str]) -> list[str]:
    return [re.sub(r"\(.*\)|\[.*\]|[\W_]", "", cell.lower()) for cell in cells]


def _table(lines: list[str], start: int, separator: str, path: Path) -> Table:
    # A spare column catches the first value of any row that is too long.
    width = lines[start].count(separator) + 2
    text = io.StringIO("".join([separator.join("x" * width), "\n", *lines[start:]]))
    as_text = {"dtype": str, "na_filter": False, "skipinitialspace": True, "skip_blank_lines": False}
    try:
        rows = pandas.read_csv(text, sep=separator, header=None, usecols=range(width), **as_text)
    except pandas.errors.ParserError as error:
        raise InputError(f"{path} has a quotation mark that is never closed.") from error
    rows = rows.set_axis(rows.index + start)
    rows = rows.apply(lambda column: column.str.strip())
    header, rows = rows.iloc[1].tolist(), rows.iloc[2:]
    width, rows = max(n for n, name in enumerate(header, 1) if name), rows[~rows[0].str.match(_REMARK)]
    if (long := (rows.iloc[:, width:] != "").any(axis=1)).any():
        raise InputError(f"Line {long.idxmax()} of {path} has more values than the header has names.")
    return Table(header[:width], _names(header[:width]), rows.iloc[:, :width])
