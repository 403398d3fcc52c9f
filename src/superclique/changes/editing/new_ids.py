"""Ids for features that join a register."""

import statistics
import string
from itertools import count, islice

import pandas

from ...io.text import id_texts


def new_ids(taken: pandas.Index, wanted: int) -> pandas.Index:
    """Ids that go on from the highest of those taken: 42 after 41, "H043" after "H042", or else "new-1".

    Examples
    --------
    >>> import pandas
    >>> from superclique.changes.editing.new_ids import new_ids
    >>> new_ids(pandas.Index(["H007", "H042", "old"]), 2).tolist()
    ['H043', 'H044']
    """
    taken = taken.dropna()
    if pandas.api.types.is_numeric_dtype(taken):
        first, dtype = int(taken.max() // 1) + 1, "uint64" if taken.dtype == "uint64" else "int64"
        return pandas.Index(list(range(first, first + wanted)), dtype)
    texts = id_texts(taken)
    numbered = [(stem, text[len(stem) :]) for text in texts if (stem := text.rstrip(string.digits)) != text]
    stem = statistics.mode([stem for stem, _ in numbered] or [""])
    numbers = [number for own, number in numbered if own == stem]
    if 2 * len(numbers) <= len(texts):
        stem, numbers = "new-", ["0"]
    digits, used = min(map(len, numbers)), set(texts)
    names = (f"{stem}{number:0{digits}d}" for number in count(max(map(int, numbers)) + 1))
    return pandas.Index(list(islice((name for name in names if name not in used), wanted)), object)
