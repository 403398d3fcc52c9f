"""Ids for features that join a register."""

from itertools import count, islice

import numpy as np
import pandas


def new_ids(taken: pandas.Index, wanted: int) -> pandas.Index:
    """Ids that go on from the highest of those taken: 42 after 41, "H043" after "H042", or else "new-1".

    Examples
    --------
    >>> import pandas
    >>> from superclique.changes.new_ids import new_ids
    >>> new_ids(pandas.Index(["H007", "H042", "old"]), 2).tolist()
    ['H043', 'H044']
    """
    taken = taken.dropna()
    if pandas.api.types.is_numeric_dtype(taken):
        first = int(np.floor(taken.max())) + 1 if taken.dtype.kind == "f" else int(taken.max()) + 1
        return pandas.Index(range(first, first + wanted), "int64")
    texts = pandas.Series(taken.map(str), dtype=object)
    parts = texts.str.extract(r"^(.*?)([0-9]{1,18})$").dropna()
    stem, digits, first = "new-", 1, 1
    if 2 * parts[0].value_counts().to_numpy().max(initial=0) > len(texts):
        stem = parts[0].mode()[0]
        numbers = parts[1][parts[0] == stem]
        digits, first = numbers.str.len().min(), numbers.astype("int64").max() + 1
    used = set(texts)
    names = (f"{stem}{number:0{digits}d}" for number in count(first))
    return pandas.Index(list(islice((name for name in names if name not in used), wanted)), object)
