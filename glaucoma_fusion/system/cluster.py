"""Spreading work over an existing Ray cluster. The work itself is the same function that runs locally."""

import logging
import os
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from glaucoma_fusion.errors import GfuseError, UsageError
from glaucoma_fusion.system.cache import cache_folder
from glaucoma_fusion.system.devices import Device, check_device
from glaucoma_fusion.system.progress import note

A = TypeVar("A")
B = TypeVar("B")

PASSED_ON = ("GFUSE_CACHE_GB", "GFUSE_PRECISION", "KERAS_BACKEND", "HF_HOME", "HF_HUB_CACHE")
TASK_MEMORY = 2_500_000_000  # bytes; keeps a node of many cores from starting more networks than it can hold
RETRIES = 5  # of a task whose worker or node died
ROWS_A_TASK = {"cpu": 64, "gpu": 2048}  # a GPU's worker is started anew for each task, which frees its memory


class Cluster:
    def __init__(self) -> None:
        import ray

        resources = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        self._gpus = sum(node.get("GPU", 0) for node in resources)
        self._cores = int(sum(node.get("CPU", 0) for node in resources))
        if not self._cores:
            raise GfuseError("No node of the cluster offers a core. Start its workers first.")
        self._memory = min(TASK_MEMORY, int(max(node.get("memory", 0) for node in resources if node.get("CPU"))))
        note(f"The cluster has {len(resources)} nodes, with {self._cores} cores and {self._gpus:g} GPUs.")
        self._environment = {name: os.environ[name] for name in PASSED_ON if name in os.environ}
        self._environment["GFUSE_CACHE"] = str(cache_folder().parent.resolve())

    def device(self, choice: str) -> Device:
        check_device(choice)
        if choice == "gpu" and not self._gpus:
            raise GfuseError("--device gpu: the cluster has no GPU.")
        return "gpu" if self._gpus and choice != "cpu" else "cpu"

    def share(self, value: A) -> A:
        """A stand-in for `value` among the arguments of `run`, so that it is sent once and not with each task."""
        import ray

        return ray.put(value)  # type: ignore[return-value]

    def run(self, work: Callable[..., B], calls: Sequence[tuple[Any, ...]], device: Device) -> Iterator[tuple[int, B]]:
        """The index and result of each call, as they finish."""
        import ray

        asking = ray.remote(num_cpus=1, num_gpus=int(device == "gpu"), memory=self._memory, max_retries=RETRIES)
        remote: Any = asking(_on_worker)
        place = version("glaucoma-fusion"), str(Path.cwd()), self._environment
        waiting = enumerate(calls)
        running: dict[Any, int] = {}
        try:
            while True:
                for index, call in islice(waiting, 2 * self._cores - len(running)):
                    running[remote.remote(place, work, *call)] = index
                if not running:
                    return
                done = ray.wait(list(running))[0][0]
                yield running.pop(done), ray.get(done)
        except ray.exceptions.RayError as error:
            if isinstance(cause := getattr(error, "cause", None), GfuseError | OSError):
                raise cause from None
            raise GfuseError(f"The cluster could not finish a task. Run the same command again.\n{error}") from error
        finally:
            for task in running:
                ray.cancel(task)

    def in_parts(self, work: Callable[..., list[B]], rows: Sequence[A], device: Device, *shared: Any) -> Iterator[B]:
        """`work(part, *shared)` for consecutive parts of `rows`; the results in order."""
        size = max(min(ROWS_A_TASK[device], -(-len(rows) // self._cores)), 1)
        shared = tuple(map(self.share, shared))
        calls = [(rows[start : start + size], *shared) for start in range(0, len(rows), size)]
        early: dict[int, list[B]] = {}
        due = 0
        for index, results in self.run(work, calls, device):
            early[index] = results
            while due in early:
                yield from early.pop(due)
                due += 1


def _on_worker(place: tuple[str, str, dict[str, str]], work: Callable[..., B], *arguments: Any) -> B:
    wanted, folder, environment = place
    if (found := version("glaucoma-fusion")) != wanted:
        raise GfuseError(f"A node of the cluster has gfuse {found}, and this is {wanted}. Install the same on all.")
    os.environ.update(environment)
    with suppress(FileNotFoundError):  # only relative paths need it
        os.chdir(folder)
    return work(*arguments)


@contextmanager
def connect(address: str | None) -> Iterator[Cluster | None]:
    """The cluster whose head is at `address`, or None without one. No cluster is ever started here."""
    if address is None:
        yield None
        return
    port = address.rpartition(":")[2]
    if address != "auto" and not (port.isdecimal() and 0 < int(port) < 2**16):
        raise UsageError(f"--cluster takes HOST:PORT of a Ray cluster's head, or auto; not {address!r}")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Under `uv run`, Ray would upload the working folder to the cluster, with any photographs in it.
    os.environ["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = "0"
    try:
        import ray
    except ImportError as error:
        raise GfuseError("--cluster needs Ray: install gfuse with its `ray` extra.") from error
    own = not ray.is_initialized()
    if own:
        # Ray reads the variable on import, which a caller may have done already.
        ray._private.ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = False
        _check_listening(address)
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, RuntimeError, ValueError) as error:
            raise GfuseError(f"The Ray cluster at {address} cannot be joined: {error}") from error
    try:
        yield Cluster()
    finally:
        if own:
            ray.shutdown()


def _check_listening(address: str) -> None:
    """Ray itself keeps trying a dead address for minutes."""
    if address != "auto":
        host, _, port = address.removeprefix("ray://").rpartition(":")
        try:
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        except OSError as error:
            raise GfuseError(f"No Ray cluster answers at {address}: {error}") from error
