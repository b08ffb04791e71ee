"""The JAX backend, and the code that a GPU runs, here on the CPU."""

import os
import subprocess
import sys
from collections import defaultdict
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from glaucoma_fusion import Predictor, Settings, load_data, train
from glaucoma_fusion.inference.prediction import GPU_FROM, Request
from glaucoma_fusion.metrics.probabilities import softmax
from glaucoma_fusion.networks.feature_extractor import FeatureExtractor
from glaucoma_fusion.networks.onnx_in_keras import OnnxModel
from glaucoma_fusion.networks.registry import BACKBONES
from glaucoma_fusion.networks.weights import resolve
from glaucoma_fusion.recipes.schedule import Schedule
from glaucoma_fusion.recipes.trainer import Batch, Trainer
from glaucoma_fusion.system.backend import keras
from glaucoma_fusion.system.devices import choose_device

TUNED = Settings(models=("squeezenet",), folds=2, epochs=1, learning_rate=1e-4)
ON_JAX = """
import sys
from glaucoma_fusion import Settings, train
train(sys.argv[1], sys.argv[2], {!r})
import os, jax, keras
assert keras.backend.backend() == "jax"
assert "deterministic_ops=true" in os.environ["XLA_FLAGS"] and jax.config.jax_default_matmul_precision == "highest"
"""


def glaucoma(run):
    return pd.read_csv(run / "members" / "squeezenet" / "predictions.csv")["p_glaucoma"].to_numpy()


@pytest.fixture(scope="module")
def tuned(tmp_path_factory, private_cache, other_eyes):
    run = tmp_path_factory.mktemp("backends") / "run"
    train(other_eyes, run, TUNED)
    return run


@pytest.fixture
def pretended_gpu(monkeypatch):
    monkeypatch.setattr("glaucoma_fusion.system.backend.gpus", lambda: ["pretended"])
    monkeypatch.setattr(keras, "device", lambda name: nullcontext())
    switches = {}
    for name in ("enable_op_determinism", "enable_tensor_float_32_execution"):
        monkeypatch.setattr(f"tensorflow.config.experimental.{name}", partial(_switch, switches, name))
    monkeypatch.setitem(sys.modules["glaucoma_fusion.networks.feature_extractor"].BATCH_SIZE, "gpu", 5)
    return switches


def _switch(switches, name, on=True):
    switches[name] = on


def test_tuning_on_jax_gives_tensorflows_probabilities(tuned, other_eyes, tmp_path):
    environment = os.environ | {"KERAS_BACKEND": "jax", "GFUSE_CACHE": str(tmp_path / "cache")}
    subprocess.run(
        [sys.executable, "-c", ON_JAX.format(TUNED), other_eyes, tmp_path / "run"], env=environment, check=True
    )
    assert np.ptp(glaucoma(tuned)) > 0.2
    assert glaucoma(tmp_path / "run") == pytest.approx(glaucoma(tuned), abs=0.002)


def test_tuning_on_a_gpu_gives_the_cpus_probabilities(tuned, other_eyes, tmp_path, pretended_gpu):
    train(other_eyes, tmp_path / "run", TUNED, device="gpu")
    assert glaucoma(tmp_path / "run") == pytest.approx(glaucoma(tuned), abs=0.002)
    assert pretended_gpu == {"enable_op_determinism": True, "enable_tensor_float_32_execution": False}


def test_the_cache_keeps_each_backends_random_weights_apart(monkeypatch):
    def keys():
        backbone = BACKBONES["squeezenet"]
        return [FeatureExtractor(backbone, resolve(backbone, choice), 2).key for choice in ("none", None)]

    random, distilled = keys()
    monkeypatch.setattr(keras.backend, "backend", lambda: "jax")
    assert keys()[0] != random
    assert keys()[1] == distilled


@pytest.mark.parametrize(("cores", "has_backbone", "choice"), [(1, True, "auto"), (2, True, "cpu"), (1, False, "cpu")])
def test_prediction_looks_for_a_gpu_only_if_each_core_has_much_work(tuned, monkeypatch, cores, has_backbone, choice):
    chosen = []
    monkeypatch.setattr("glaucoma_fusion.inference.prediction.cores", lambda: cores)
    monkeypatch.setattr(Request, "predictor", lambda request: chosen.append(request.device))
    Request(tuned if has_backbone else None, None, None, "auto").answerer(GPU_FROM, None)
    assert chosen == [choice]


def test_on_a_gpu_anatomy_runs_in_batches_of_one_shape_and_answers_as_on_the_cpu(
    other_eyes, pretended_gpu, monkeypatch
):
    shapes, predict_on_batch = defaultdict(list), OnnxModel.predict_on_batch

    def watched(model, views):
        shapes[id(model)].append(views.shape)
        return predict_on_batch(model, views)

    monkeypatch.setattr(OnnxModel, "predict_on_batch", watched)
    monkeypatch.setattr("glaucoma_fusion.system.batching.PATIENCE", 0.5)
    samples = load_data(other_eyes)[0][:11]
    on_cpu = [answer for _, answer in Predictor().answers(samples)]
    assert not shapes
    on_gpu = [answer for _, answer in Predictor(device="gpu").answers(samples)]
    assert [each.p_disease for each in on_gpu] == pytest.approx([each.p_disease for each in on_cpu], abs=0.03)
    assert [each.cdr_vertical for each in on_gpu] == pytest.approx([each.cdr_vertical for each in on_cpu], abs=0.015)
    locator, fundus, detector = (16, 128, 128, 3), (16, 140, 140, 3), (8, 112, 112, 3)
    assert {locator, fundus, detector} <= {calls[0] for calls in shapes.values()}
    assert all(len(set(calls)) == 1 for calls in shapes.values())


def test_under_auto_the_fundus_network_stays_on_the_cpu_and_segmenters_do_not(pretended_gpu, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda name: name)
    with_segmenters = next((Path(__file__).parent / "saved_runs" / "format1").rglob("run.json")).parent
    assert [Predictor(run, device="auto").anatomy_device for run in (None, with_segmenters)] == ["cpu", "gpu"]


def test_the_anatomy_networks_run_on_jax_too():
    tests = Path(__file__).parent / "networks" / "test_onnx_in_keras.py"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", tests]
    subprocess.run(command, env=os.environ | {"KERAS_BACKEND": "jax"}, check=True)


@pytest.mark.parametrize(
    ("device", "precision", "dtype"), [("gpu", "", "float16"), ("gpu", "float32", "float32"), ("cpu", "", "float32")]
)
def test_every_step_is_taken_on_the_chosen_device_and_in_its_precision(
    other_eyes, tmp_path, pretended_gpu, monkeypatch, device, precision, dtype
):
    scopes, steps, step = ["none"], set(), Trainer.step

    @contextmanager
    def scope(name):
        scopes.append(name)
        yield
        scopes.pop()

    def watched(trainer, batch):
        steps.add((scopes[-1], trainer.model.get_layer("scaling").compute_dtype))
        return step(trainer, batch)

    monkeypatch.setattr(keras, "device", scope)
    monkeypatch.setattr(Trainer, "step", watched)
    monkeypatch.setenv("GFUSE_PRECISION", precision)
    paper = replace(TUNED, recipe="paper", batch_size=2, labelled_share=0.1)
    train(other_eyes, tmp_path / "run", paper, device=device)
    assert steps == {(device, dtype)}


def test_tuning_on_a_gpu_leaves_the_cached_features_untuned(other_eyes, tmp_path, pretended_gpu, monkeypatch):
    monkeypatch.setenv("GFUSE_CACHE", str(tmp_path / "cache"))
    quick = Settings(models=TUNED.models, folds=2, recipe="quick")
    for name, settings in (("before", quick), ("tuned", replace(TUNED, batch_size=2)), ("after", quick)):
        train(other_eyes, tmp_path / name, settings, device="gpu")
    assert glaucoma(tmp_path / "after") == pytest.approx(glaucoma(tmp_path / "before"), abs=1e-4)


@pytest.mark.parametrize(("half", "tolerance"), [(False, 1e-4), (True, 0.01)])
def test_keras_in_padded_batches_answers_as_onnx_does(tuned, other_eyes, pretended_gpu, half, tolerance):
    predictor = Predictor(tuned)
    crops = np.array([case.crops["disc"] for case, _ in predictor.answers(load_data(other_eyes)[0][:7])])
    member = predictor.networks["squeezenet"]
    on_gpu = replace(member, network=replace(member.network, device="gpu", half=half))
    assert softmax(on_gpu.logits(crops)) == pytest.approx(softmax(member.logits(crops)), abs=tolerance)
    assert on_gpu.network.classifier.trunk.outputs[1].dtype == ("float16" if half else "float32")


def test_a_lone_row_is_doubled_and_learned_from_as_it_is():
    sizes = []
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(2, kernel_initializer="zeros", use_bias=False)])
    trainer = Trainer(model, lambda rows, _: np.ones((len(rows), 1), np.float32), Schedule(1, 1, 1.0, "sgd", False))
    for name in ("train_on_batch", "predict_on_batch"):
        call = getattr(model, name)
        setattr(model, name, lambda x, *rest, call=call, **named: sizes.append(len(x)) or call(x, *rest, **named))
    trainer.step(Batch(np.ones((1, 1), np.float32), np.eye(2, dtype=np.float32)[:1], np.ones(1, np.float32)))
    assert trainer.probabilities(np.arange(1)) == pytest.approx(softmax(np.array([[0.5, -0.5]])), abs=1e-5)
    assert sizes == [2, 2]


def test_a_gpu_that_keras_cannot_use_is_mentioned(monkeypatch, capsys):
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setattr("glaucoma_fusion.system.backend.gpus", list)
    assert choose_device("auto") == "cpu"
    assert "Keras sees no GPU" in capsys.readouterr().err
