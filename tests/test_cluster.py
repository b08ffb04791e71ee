"""A real Ray cluster of two nodes, on loopback."""

import io
import json
import socket
import subprocess
import sys
import time

import pandas as pd
import pytest

COMMAND = [sys.executable, "-c", "from glaucoma_fusion.cli import main; main()"]
QUICK = ("--models", "alexnet,clinical", "--recipe", "quick", "--folds", 3)


@pytest.fixture(scope="module")
def cluster(private_cache):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        from ray.cluster_utils import Cluster

        # Ray's API server asks cloud providers' metadata addresses where it is, even with usage statistics off.
        patch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
        health = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}
        head = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "no_monitor": True, "_system_config": health}
        nodes = Cluster(initialize_head=True, head_node_args=head, enable_token_auth=False)
        yield nodes
        nodes.shutdown()


def same_table(first, second):
    pd.testing.assert_frame_equal(pd.read_csv(first), pd.read_csv(second), atol=1e-4)


def test_a_run_that_loses_a_node_equals_the_local_run(cluster, eyes, quick_run, tmp_path, monkeypatch):
    monkeypatch.setenv("GFUSE_CACHE", str(tmp_path / "cache"))
    second = cluster.add_node(num_cpus=1, node_ip_address="127.0.0.1")
    run = tmp_path / "run"
    arguments = ["train", eyes, "--out", run, *QUICK, "--cluster", cluster.address]
    with subprocess.Popen([*COMMAND, *map(str, arguments)], stderr=subprocess.PIPE, text=True) as training:
        # The frozen pass follows at once, with a part for each node, and each has to build the network first.
        while not (run / "audit.json").exists() and training.poll() is None:
            time.sleep(0.05)
        time.sleep(1)
        assert not list(run.glob("members/*/jobs/*"))
        cluster.remove_node(second, allow_graceful=False)
        log = training.communicate(timeout=300)[1]
    assert training.returncode == 0, log
    assert "2 nodes" in log
    for file in ("folds.csv", "predictions.csv", "members/alexnet/predictions.csv", "members/clinical/predictions.csv"):
        same_table(run / file, quick_run / file)


def test_prediction_and_evaluation_equal_the_local_ones(cluster, gfuse, quick_run, other_eyes, tmp_path):
    here, there = (
        gfuse("predict", other_eyes, "--run", quick_run, *where).stdout
        for where in ((), ("--cluster", cluster.address))
    )
    assert len(here.splitlines()) > 12
    same_table(io.StringIO(here), io.StringIO(there))
    arguments = "evaluate", other_eyes, "--run", quick_run, "--out", tmp_path / "scores", "--json"
    assert json.loads(gfuse(*arguments, "--cluster", cluster.address).stdout)["fusion"]["auc"] == pytest.approx(
        json.loads(gfuse(*arguments).stdout)["fusion"]["auc"]
    )


def test_a_cluster_without_a_gpu_refuses_device_gpu(cluster, gfuse, quick_run, other_eyes):
    result = gfuse("predict", other_eyes, "--run", quick_run, "--cluster", cluster.address, "--device", "gpu", status=1)
    assert "the cluster has no GPU" in result.stderr


def test_a_wrong_address_is_told_at_once(gfuse, eyes, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        assert (
            "No Ray cluster answers" in gfuse("train", eyes, "--out", tmp_path, "--cluster", address, status=1).stderr
        )
    for address in ("local", "127.0.0.1:port"):
        assert "HOST:PORT" in gfuse("train", eyes, "--out", tmp_path, "--cluster", address, status=2).stderr
