"""A real scheduler with two worker processes on the loopback address."""

import itertools
import json
import signal
import socket
import subprocess
import sys
import time
from types import SimpleNamespace

import pandas
import pytest
from click.testing import CliRunner

import superclique
from superclique.cli import main
from superclique.errors import ClusterError
from superclique.io.tiles import run_tasks

distributed = pytest.importorskip("distributed")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
# A shell starts its background jobs deaf to Ctrl-C, and this test may be in one.
PROGRAM = """
import signal, superclique.cli
signal.signal(signal.SIGINT, signal.default_int_handler)
superclique.cli.main()
"""
PATIENCE = 120  # seconds; only a failing test waits that long


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class Cluster:
    """Processes started as a user starts them, with `dask scheduler` and `dask worker`."""

    def __init__(self, folder):
        self.folder, self.processes, self.workers = folder, [], []
        file = folder / "scheduler.json"
        self.scheduler = self.start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.client = distributed.Client(self.address, set_as_default=False)

    def start(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        self.processes.append(subprocess.Popen(command, cwd=self.folder, stderr=subprocess.DEVNULL))
        return self.processes[-1]

    def with_two_workers(self):
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        while len(self.workers) < 2:
            self.workers.append(self.start("worker", self.address, "--nthreads", "1", "--no-nanny"))
        wait_for(lambda: len(self.client.nthreads()) == 2)
        return self

    def tasks(self):
        """How many tasks each worker has been given and has not finished."""
        return [len(tasks) for tasks in self.client.processing().values()]

    def close(self):
        self.client.close(timeout=1)
        for process in self.processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    yield cluster
    cluster.close()


@pytest.fixture
def cluster(scheduler):
    return scheduler.with_two_workers()


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, scene = tmp_path_factory.mktemp("scene"), superclique.simulate_radar(600, seed=2)
    return scene.image.write(folder / "image.tif"), scene.write_map(folder / "map.gpkg")


def test_a_closed_port_is_a_clear_error():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(ClusterError, match=f"No Dask scheduler answers at {address}"):
            superclique.cluster_executor(address, timeout=0.3).__enter__()


def test_a_scheduler_without_workers_is_a_clear_error(scheduler):
    if scheduler.workers:
        pytest.skip("another test has started the workers")
    with pytest.raises(ClusterError, match="no workers"):
        superclique.cluster_executor(scheduler.address, timeout=1).__enter__()


def test_a_match_is_the_same_on_a_cluster(cluster, files):
    local = superclique.match(*files)
    with superclique.cluster_executor(cluster.address) as executor:
        remote = superclique.match(*files, executor=executor)
    assert local.verdict == "registered"
    assert remote.transform.to_dict() == local.transform.to_dict()
    pandas.testing.assert_frame_equal(remote.pairs, local.pairs, check_exact=True)
    pandas.testing.assert_frame_equal(remote.features, local.features, check_exact=True)


def test_a_batch_runs_whole_scenes_on_the_workers(cluster, files, tmp_path):
    arguments = ["batch", files[0].parent, files[1], "-o", tmp_path, "--scheduler", cluster.address]
    assert CliRunner().invoke(main, list(map(str, arguments))).exit_code == 0
    assert pandas.read_csv(tmp_path / "scenes.csv")["verdict"].tolist() == ["registered"]


def test_ctrl_c_stops_soon_and_leaves_nothing(cluster, files, tmp_path):
    # The workers are kept busy, so the command is certain to be waiting for its tiles.
    release = distributed.Event("release", cluster.client)
    busy = [
        cluster.client.submit(release.wait, workers=[name], pure=False) for name in cluster.client.nthreads()
    ]
    arguments = ["match", *files, "-o", tmp_path / "out", "--scheduler", cluster.address]
    with subprocess.Popen([sys.executable, "-c", PROGRAM, *arguments], stderr=subprocess.PIPE) as command:
        try:
            wait_for(lambda: sum(cluster.tasks()) > len(busy))
            command.send_signal(signal.SIGINT)
            message = command.communicate(timeout=10)[1].decode()
            wait_for(lambda: sum(cluster.tasks()) == len(busy))
        finally:
            command.kill()
            release.set()
    assert command.returncode == 130
    assert "Traceback" not in message
    assert not list(tmp_path.iterdir())


def test_killing_a_worker_in_mid_run_changes_nothing(cluster, files, tmp_path):
    fuse, numbers = tmp_path / "fuse", itertools.count()
    fuse.touch()

    def run(function, task, number):
        """The first worker to take the ninth tile is killed by it."""
        if number == 8 and fuse.exists():
            fuse.unlink()
            signal.raise_signal(signal.SIGKILL)
        return function(task)

    with superclique.cluster_executor(cluster.address) as executor:
        deadly = SimpleNamespace(submit=lambda *job: executor.submit(run, *job, next(numbers)))
        remote = superclique.extract_lines(files[0], tile=64, executor=deadly)
    wait_for(lambda: any(worker.poll() == -signal.SIGKILL for worker in cluster.workers))
    pandas.testing.assert_frame_equal(remote, superclique.extract_lines(files[0], tile=64), check_exact=True)


def test_losing_the_scheduler_is_an_error_and_no_endless_wait(cluster):
    with (
        pytest.raises(ClusterError, match="lost"),
        superclique.cluster_executor(cluster.address, timeout=1) as pool,
    ):
        run_tasks(time.sleep, [0, 30, 30], pool, lambda *_: cluster.scheduler.kill())
