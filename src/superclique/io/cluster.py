"""An executor on a cluster of Dask's `distributed`."""

from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager
from typing import Any

from .. import __version__
from ..errors import ClusterError


@contextmanager
def cluster_executor(address: str | None, *, timeout: float = 10.0) -> Iterator[Executor | None]:
    """A Dask cluster as the `executor` of `match`, `match_batch` and the others, in a `with` statement.

    Workers need this version of superclique, and must see the files under the same paths. On leaving, tasks
    are dropped.

    Parameters
    ----------
    address : str or None
        The scheduler, as ``tcp://head:8786``.
    timeout : float
        The seconds to wait for the scheduler, and as long for a first worker.

    Yields
    ------
    concurrent.futures.Executor or None
        Without an address None, which stands for local threads.

    Raises
    ------
    ClusterError
        If no scheduler answers, or its workers cannot do the work.

    Examples
    --------
    >>> import superclique
    >>> address = None  # or "tcp://head:8786"
    >>> image = superclique.simulate_radar(300, looks=10).image.write("scene.tif")
    >>> with superclique.cluster_executor(address) as executor:
    ...     lines = superclique.extract_lines(image, executor=executor)
    >>> lines["kind"].mode()[0]
    'ridge'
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
