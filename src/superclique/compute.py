"""How loops are compiled and spread over cores.

Kernels are serial and release the GIL, and plain threads run them side by side. Unlike numba's own
`parallel=True`, that compiles quickly and is safe inside a caller's threads and worker processes.
"""

import inspect
import os
import pickle
import sys
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_THREAD_NAME = "superclique"
_ROWS = 1 << 15  # 256 KB of doubles, so that a few temporaries fit the cache of one core
# Every fast-math flag but the two that would assume NaN and infinity away.
_FAST_MATH = {"contract", "reassoc", "arcp", "nsz", "afn"}


@cache
def _borrowed(module: str) -> int:
    """A checksum of the other files whose kernels a module calls, directly or not; 0 if there are none."""
    kernels = filter(is_jitted, vars(sys.modules[module]).values())
    lenders = {each.__module__ for each in kernels} - {module}
    sources = (Path(inspect.getfile(sys.modules[name])).read_bytes() for name in lenders)
    return sum(map(zlib.crc32, sources)) + sum(map(_borrowed, lenders))


class _Cache(FunctionCache):
    """numba's cache of compiled code, which a damaged file or a full disk costs only a compilation."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            super().save_overload(sig, data)


def _compile(function: Function, **options: Any) -> Any:
    # numba's cache watches only a kernel's own file, and would keep old copies of kernels from others.
    if borrowed := _borrowed(function.__module__):
        function.__qualname__ += f"_{borrowed:x}"
    options = {"nogil": True, "error_model": "numpy", "_nrt": True, **options}
    compiled: Any = numba.njit(**options)(function)
    if hasattr(compiled, "_cache"):  # unless numba is switched off
        with suppress(RuntimeError):  # numba found no folder that it may write its cache to
            compiled._cache = _Cache(function)  # as `cache=True` would
    return compiled


def kernel(function: Function) -> Function:
    """Compile a function on first use, with exact IEEE arithmetic, and cache the code on disk."""
    return _compile(function, fastmath=False, forceinline=False)  # or it would take its first caller's


def vector_kernel(function: Function) -> Function:
    """Like `kernel`, but sums may be reordered, which lets the compiler vectorise them."""
    # Left as a call, it would run its own code after compiling but a caller's copy after loading from the
    # cache, and the two may round differently.
    return _compile(function, fastmath=_FAST_MATH, forceinline=True)


def inlined(function: Function) -> Function:
    """Like `kernel`, for a helper in a hot loop. It may neither make an array nor return one.

    It is compiled without numba's runtime, whose count of references to arrays can cost more than its work.
    """
    return _compile(function, fastmath=False, forceinline=True, _nrt=False)


def cores() -> int:
    """The number of threads to use: the cores allowed to this process, or `NUMBA_NUM_THREADS`."""
    return numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(cores(), _THREAD_NAME)


def thread_pool() -> ThreadPoolExecutor:
    """The threads that all work in this process shares."""
    return _pool(os.getpid())


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  # it brings a BLAS of its own, and only those that are loaded are found
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


_blas_lock, _blas_limit, _blas_users = threading.Lock(), ExitStack(), 0


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, until the last of any callers in the process is done.

    After each small product its threads spin for a while, on the cores that the kernels need.
    """
    global _blas_users
    with _blas_lock:
        if not _blas_users:
            _blas_limit.enter_context(_blas().limit(limits=1))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.close()


def in_pool_thread() -> bool:
    """Whether the caller is itself a task of the shared threads, and so must not wait for them."""
    return threading.current_thread().name.startswith(_THREAD_NAME)


def in_threads(function: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """`[function(item) for item in items]` on all cores. A call from inside such a task runs serially."""
    items = list(items)
    if len(items) < 2 or in_pool_thread():
        return [function(item) for item in items]
    return list(thread_pool().map(function, items))


def by_rows(function: Callable[[slice], Any], count: int, dtype: type = float) -> Any:
    """The array of `count` values that `function(rows)` gives a run at a time, on all cores.

    The temporaries of an array expression then stay in the cache, however long the array is.
    """
    values: Any = np.empty(count, dtype)

    def fill(start: int, stop: int) -> None:
        values[start:stop] = function(slice(start, stop))

    in_chunks(fill, count, _ROWS)
    return values


def in_chunks(function: Callable[..., Outcome], count: int, size: int, *arguments: Any) -> list[Outcome]:
    """Call `function(start, stop, *arguments)` for each run of `size` in `range(count)`, on all cores.

    The runs do not depend on the number of cores, so neither does a sum of their results.
    """
    if count <= size:
        return [function(0, count, *arguments)]
    starts = range(0, count, size)
    return in_threads(lambda start: function(start, min(start + size, count), *arguments), starts)
