"""Tables of text as people save them: with any usual separator, and perhaps a title above the header."""

import csv
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ..errors import UnreadableError

SEPARATORS = ",;\t|"


class Header(NamedTuple):
    """The index of a header's `line`, and its `names` without case, spaces, punctuation or units."""

    line: int
    separator: str
    names: list[str]


def find_header(
    lines: Iterable[str], is_header: Callable[[list[str]], bool], separators: str = SEPARATORS
) -> Header | None:
    """The first line that some separator splits into names that `is_header` accepts."""
    for index, line in enumerate(lines):
        for separator in separators:
            cells = split_rows([line], separator)[0]
            names = [re.sub(r"\(.*\)|\[.*\]|[\W_]", "", cell.lower()) for cell in cells]
            if is_header(names):
                return Header(index, separator, names)
    return None


def split_rows(lines: list[str], separator: str) -> list[list[str]]:
    """The cells of each line."""
    lines = [line.strip() for line in lines] if separator == " " else lines
    try:
        return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise UnreadableError(f"The file is not a table of text: {error}.") from error
