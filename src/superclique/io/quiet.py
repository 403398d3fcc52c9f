"""Ignoring a library's warnings in one thread. `warnings.catch_warnings` would affect them all."""

import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any


class _ThreadPattern:
    """A pattern for `warnings.filters` that matches only in the thread that made it."""

    def __init__(self, pattern: str) -> None:
        self.pattern, self.thread = pattern, threading.get_ident()

    def match(self, message: str) -> bool:
        return threading.get_ident() == self.thread and re.match(self.pattern, message) is not None


@contextmanager
def ignoring(pattern: str) -> Iterator[None]:
    """Drop the warnings of this block whose text begins with a pattern."""
    filters: Any = warnings.filters
    filters.insert(0, entry := ("ignore", _ThreadPattern(pattern), Warning, None, 0))
    try:
        yield
    finally:
        with suppress(ValueError):  # another thread has reset the filters
            filters.remove(entry)
