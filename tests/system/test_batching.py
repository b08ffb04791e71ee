import time
from concurrent.futures import ThreadPoolExecutor
from threading import Lock

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from glaucoma_fusion.system.batching import Batcher
from glaucoma_fusion.system.threads import in_threads


@settings(max_examples=15, deadline=None)
@given(calls=st.integers(1, 20), slots=st.integers(1, 6), threads=st.integers(2, 12))
def test_each_call_gets_its_own_rows_from_batches_of_one_shape(calls, slots, threads):
    shapes = set()

    def network(batch):
        shapes.add(batch.shape)
        return [batch * 2, batch[:, 0]]

    inputs = np.arange(calls * 6).reshape(calls, 2, 3)
    for rows, (doubled, first) in zip(
        inputs, in_threads(Batcher(network, slots, Lock()), inputs, threads), strict=True
    ):
        assert doubled.tolist() == (rows * 2).tolist()
        assert first.tolist() == rows[:, 0].tolist()
    assert shapes == {(2 * slots, 3)}


def test_calls_that_wait_together_share_a_batch(monkeypatch):
    monkeypatch.setattr("glaucoma_fusion.system.batching.PATIENCE", 60)
    batches = []
    batcher = Batcher(lambda batch: batches.append(batch) or [batch], 4, Lock())
    list(in_threads(batcher, np.arange(8)[:, None], 8))
    assert sorted(np.concatenate(batches)) == list(range(8))


def test_a_failure_reaches_every_call_of_the_batch(monkeypatch):
    monkeypatch.setattr("glaucoma_fusion.system.batching.PATIENCE", 60)

    def out_of_memory(batch):
        raise MemoryError

    batcher = Batcher(out_of_memory, 3, Lock())
    with ThreadPoolExecutor(3) as pool:
        calls = [pool.submit(batcher, np.ones(1)) for _ in range(3)]
    assert [type(call.exception()) for call in calls] == [MemoryError] * 3


def test_calls_gather_while_the_device_is_busy(monkeypatch):
    monkeypatch.setattr("glaucoma_fusion.system.batching.PATIENCE", 0)
    batches, turn = [], Lock()
    batcher = Batcher(lambda batch: batches.append(batch) or [batch], 4, turn)
    with ThreadPoolExecutor(8) as pool, turn:
        pool.map(batcher, np.arange(8)[:, None])
        while len(batcher._waiting) < 8:
            time.sleep(0.01)
    assert len(batches) == 2
