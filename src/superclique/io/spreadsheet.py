"""Tables written as CSV that a spreadsheet will not mistake for a program."""

from pathlib import Path

import pandas as pd

from .text import with_printable

# A spreadsheet runs a cell that starts with one of these signs, unless the cell is just a number.
_FORMULA = r"^(?![+-]?\d+(?:\.\d+)?\Z)(?=[\t\r]|\s*[=+\-@])"


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table, without its index, in UTF-8. Text such as `=1+1` gets an apostrophe in front."""
    table = with_printable(table)
    text = table.select_dtypes(include=["object", "string", "category"]).columns
    safe = table.copy(deep=False)
    for column in text:
        safe[column] = table[column].astype("string[python]").str.replace(_FORMULA, "'", regex=True)
    safe.to_csv(path, index=False, lineterminator="\r\n")  # this ending makes pandas quote a lone \r too
