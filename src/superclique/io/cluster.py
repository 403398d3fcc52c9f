"""An executor on a cluster of Dask's `distributed`."""

from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager
from typing import Any

from .. import __version__
from ..errors import ClusterError


@contextmanager
def cluster_executor(address: str | None, *, timeout: float = 10.0) -> Iterator[Executor | None]:
    """The executor of the scheduler at `address`, as tcp://host:8786; None, for local threads, without one.

    It waits `timeout` seconds for the scheduler, and as long for a first worker. Workers need this
    version of superclique, and must see the files under the same paths. On leaving, tasks are dropped.
    """
    if address is None:
        yield None
        return
    try:
        import distributed
    except ImportError as error:
        raise ClusterError(
            'A scheduler needs the "cluster" extra: pip install "superclique[cluster]"'
        ) from error
    try:
        client = distributed.Client(address, timeout=timeout, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(
            f"No Dask scheduler answers at {address}. Is `dask scheduler` running there? ({error})"
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout)
        except TimeoutError as error:
            raise ClusterError(
                f"The scheduler has no workers. Start some with `dask worker {address}`."
            ) from error
        _check_versions(client)
        try:
            # Tasks read files that may change between runs, so none may stand in for another.
            yield client.get_executor(pure=False)
        except distributed.KilledWorker as error:
            raise ClusterError("A task killed every worker that tried it. Do they lack memory?") from error
        except CancelledError as error:
            raise ClusterError(f"The scheduler at {address} was lost, or cancelled the tasks.") from error


def _check_versions(client: Any) -> None:
    workers = client.get_versions(packages=["superclique"])["workers"]
    for worker, found in workers.items():
        if (version := found["packages"]["superclique"]) != __version__:
            has = f"superclique {version}" if version else "no superclique"
            raise ClusterError(f"The worker at {worker} has {has}; it needs version {__version__}.")
