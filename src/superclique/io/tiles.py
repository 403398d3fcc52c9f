"""Windows of an image, and running one task for each on any executor."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor, Future
from contextlib import closing
from typing import TypeVar

from ..compute import cores, in_pool_thread, thread_pool
from ..progress import Progress

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

# A judgement: 65,536 pixels give steady statistics, and are read in a moment.
_CHIP, _CHIPS_ACROSS = 64, 4  # pixels a side, and chips a side

Window = tuple[int, int, int, int]
"""First row, row past the last, first column, column past the last."""


def tiles(shape: tuple[int, int], size: int) -> list[Window]:
    """Windows of at most `size` pixels a side that cover an image once, row by row."""
    rows, columns = shape
    return [
        (row, min(row + size, rows), column, min(column + size, columns))
        for row in range(0, rows, size)
        for column in range(0, columns, size)
    ]


def strips(shape: tuple[int, int], pixels: int) -> list[Window]:
    """Windows of whole rows, with about so many pixels, that cover an image once."""
    height = max(1, pixels // shape[1])
    return [(row, min(row + height, shape[0]), 0, shape[1]) for row in range(0, shape[0], height)]


def chip_windows(shape: tuple[int, int]) -> list[Window]:
    """A grid of small windows of one size, spread over an image, by which to judge its pixels."""
    sides = [min(_CHIP, side) for side in shape]
    rows, columns = (
        [(side - chip) * (2 * n + 1) // (2 * count) for n in range(count)]
        for side, chip in zip(shape, sides, strict=True)
        if (count := min(_CHIPS_ACROSS, -(-side // chip)))
    )
    return [(row, row + sides[0], column, column + sides[1]) for row in rows for column in columns]


def grown(window: Window, margin: int) -> Window:
    """The window with `margin` more pixels on each side. It may overhang the image."""
    return window[0] - margin, window[1] + margin, window[2] - margin, window[3] + margin


def clipped(window: Window, shape: tuple[int, int]) -> Window:
    """The part of a window that lies in an image; it may be empty."""
    row0, row1 = (min(max(int(row), 0), shape[0]) for row in window[:2])
    column0, column1 = (min(max(int(column), 0), shape[1]) for column in window[2:])
    return row0, row1, column0, column1


def slices(window: Window) -> tuple[slice, slice]:
    """Where the pixels of a window lie in an array that holds the whole image."""
    return slice(*window[:2]), slice(*window[2:])


def place(inner: Window, outer: Window) -> tuple[slice, slice]:
    """Where the pixels of `inner` lie in an array that holds those of `outer`."""
    return slice(inner[0] - outer[0], inner[1] - outer[0]), slice(inner[2] - outer[2], inner[3] - outer[2])


def run_tasks(
    function: Callable[[Task], Outcome],
    tasks: Iterable[Task],
    executor: Executor | None = None,
    progress: Progress | None = None,
    stage: str = "tiles",
) -> list[Outcome]:
    """`[function(task) for task in tasks]` on an executor, by default local threads.

    For other processes and machines, `function` and the tasks must pickle: use a module's function or
    a `functools.partial` of one. An error or Ctrl-C cancels the tasks that have not started.
    """
    tasks = list(tasks)
    outcomes: list[Outcome] = []
    with closing(stream_tasks(function, tasks, executor, ahead=len(tasks))) as stream:
        for outcome in stream:
            outcomes.append(outcome)
            if progress is not None:
                progress(stage, len(outcomes), len(tasks))
    return outcomes


def stream_tasks(
    function: Callable[[Task], Outcome],
    tasks: Iterable[Task],
    executor: Executor | None = None,
    ahead: int | None = None,
) -> Generator[Outcome, None, None]:
    """Yield each task's outcome in order, with at most `ahead` of them under way or waiting to be taken."""
    if executor is None and (in_pool_thread() or (isinstance(tasks, list) and len(tasks) < 2)):
        yield from map(function, tasks)
        return
    pending: deque[Future[Outcome]] = deque()
    try:
        for task in tasks:
            if len(pending) >= (ahead or 2 * cores()):
                yield pending.popleft().result()
            pending.append((executor or thread_pool()).submit(function, task))
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
