"""Joining the calls of many threads into batches, for a GPU."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager
from threading import Lock

import numpy as np

Outputs = list[np.ndarray]

PATIENCE = 0.03  # seconds for which a call waits for others before a batch runs part empty


class Batcher:
    """Calls `network` with the inputs of `slots` calls, always so many, so that it is compiled once.

    All calls must bring arrays of one shape. The thread that fills a batch, or tires of waiting, runs it,
    with whatever has gathered once it has its `turn` on the device.
    """

    def __init__(
        self, network: Callable[[np.ndarray], Outputs], slots: int, turn: AbstractContextManager[object]
    ) -> None:
        self._network, self._slots, self._turn = network, slots, turn
        self._waiting: list[tuple[np.ndarray, Future[Outputs]]] = []
        self._lock = Lock()

    def __call__(self, inputs: np.ndarray) -> Outputs:
        result: Future[Outputs] = Future()
        with self._lock:
            self._waiting.append((inputs, result))
            fills_a_batch = len(self._waiting) % self._slots == 0
        if fills_a_batch or not wait([result], PATIENCE).done:
            with self._turn:
                while not result.done():
                    self._run_oldest()
        return result.result()

    def _run_oldest(self) -> None:
        with self._lock:
            batch, self._waiting = self._waiting[: self._slots], self._waiting[self._slots :]
        try:
            padded = [batch[slot % len(batch)][0] for slot in range(self._slots)]
            outputs = [np.split(each, self._slots) for each in self._network(np.concatenate(padded))]
        except BaseException as error:  # the other threads must not wait for ever
            for _, result in batch:
                result.set_exception(error)
        else:
            for slot, (_, result) in enumerate(batch):
                result.set_result([each[slot] for each in outputs])
