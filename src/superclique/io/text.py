"""Users' ids and names as text that any page or file can hold."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas

# Control characters become Unicode's pictures of them, so that two ids stay two. Those without a picture,
# and what XML or UTF-8 forbids, or what turns the text around it, become the replacement character.
_UNFIT = (
    *range(0x80, 0xA0),
    *range(0x202A, 0x202F),
    *range(0x2066, 0x206A),
    *range(0xD800, 0xE000),
    0xFFFE,
    0xFFFF,
)
_PICTURES = {code: 0x2400 + code for code in range(32)} | {0x7F: 0x2421} | dict.fromkeys(_UNFIT, 0xFFFD)
_IN_CELLS = {
    code: _PICTURES[code] for code in _PICTURES if chr(code) not in "\t\n\r" and not 0x7F <= code < 0xD800
}


def printable(text: str) -> str:
    """Text in which control characters are shown, and do nothing."""
    return text if text.isprintable() else text.translate(_PICTURES)


def id_texts(ids: Iterable[object]) -> list[str]:
    """Ids as printable text, the same for 7, 7.0 and "7". An empty one is ""."""
    index = pandas.Index(ids, tupleize_cols=False)
    if isinstance(index.dtype, np.dtype) and index.dtype.kind in "iu":
        return list(map(str, index.tolist()))
    values = index.astype(object).where(index.notna(), "").tolist()
    if pandas.api.types.infer_dtype(values) == "string" and "".join(values).isprintable():
        return values
    return [printable(str(int(v) if isinstance(v, float) and v.is_integer() else v)) for v in values]


def with_printable(table: pandas.DataFrame) -> pandas.DataFrame:
    """A table whose text is `printable` but for tabs and line breaks. GDAL would cut it short at a NUL."""
    table = table.rename(columns=lambda name: printable(name) if isinstance(name, str) else name)
    for name, column in table.items():
        is_text = pandas.api.types.infer_dtype(column) == "string"
        if is_text and not "".join(column.dropna().tolist()).isprintable():
            table[name] = column.astype(object).str.translate(_IN_CELLS)
    return table


def files_among(sources: Any) -> list[str]:
    """The paths of those of some `listed` sources that are files."""
    return [os.fspath(source) for source in listed(sources) if isinstance(source, str | os.PathLike)]


def listed(given: Any) -> list[Any]:
    """An option that takes nothing, one name or file, or several, as a list."""
    return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]
