"""Progress on the standard error stream: a bar at a terminal, a line for each stage in a log."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from numba.core import event
from tqdm import tqdm

COMPILING = "Compiling for this machine. This can take a minute; later runs reuse the cached code."
BAR = "{desc:<28} {percentage:3.0f}% {bar:30} {elapsed}"


@contextmanager
def shown_progress(quiet: bool = False) -> Iterator[Callable[[str, int, int], None] | None]:
    """Yield the library's `progress(stage, done, total)` callback, and say so when kernels are compiled."""
    if quiet:
        yield None
        return
    with (
        tqdm(total=1, bar_format=BAR, desc="Starting", leave=False, disable=None, miniters=0) as bar,
        event.install_listener("numba:compile", _CompilationNotice()),
    ):
        current, told = None, set()

        def progress(stage: str, done: int, total: int) -> None:
            nonlocal current
            stage = stage[:1].upper() + stage[1:]
            if stage != current:
                current = stage
                bar.set_description_str(stage, refresh=False)
                bar.reset(total)
                if bar.disable and stage not in told:
                    told.add(stage)
                    tqdm.write(stage, sys.stderr)
            bar.total = total
            bar.update(done - bar.n)

        yield progress


class _CompilationNotice(event.Listener):
    """Speaks when numba first compiles a kernel; loading one from the cache raises no event."""

    told = False

    def on_start(self, _: event.Event) -> None:
        if not self.told:
            self.told = True
            tqdm.write(COMPILING, sys.stderr)

    def on_end(self, _: event.Event) -> None:
        pass
