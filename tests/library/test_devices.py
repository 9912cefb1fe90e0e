"""Accelerators, as far as a CPU can show; simulated devices; and two processes."""

import json
import re
import socket
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax.sharding import NamedSharding, PartitionSpec

import reflin
from reflin._api import programs, pure
from reflin._core.design import Samples
from reflin._core.state import Origin
from reflin._designs.blocks import Blocks
from reflin._designs.sweeps import blockwise as _sweep
from reflin_oracle import textbook
from support import ALL_METHODS, clouds, ending, integer_sets, name_of, twin_of, vector

SHARDABLE = [method for method in ALL_METHODS if not method._sequential]


def pixels(n, d, classes=2):
    X, labels = clouds(n, d, classes=classes, gap=0.1)
    return np.clip(np.round(128 + 30 * X), 0, 255).astype(np.uint8), labels


def unpinned_products(function, *arguments):
    text = jax.export.export(jax.jit(function), platforms=["cuda", "tpu"])(*arguments).mlir_module()
    assert "callback" not in text
    products = [
        line for line in text.splitlines() if "dot_general" in line and " = stablehlo" in line
    ]
    assert products
    return [line for line in products if "precision = [HIGHEST, HIGHEST]" not in line]


@pytest.mark.slow
@pytest.mark.parametrize("x64", [False, True])
@pytest.mark.parametrize(
    "method", [*ALL_METHODS, reflin.Fisher(threshold="best", shrinkage=0.1)], ids=name_of
)
def test_every_method_lowers_for_gpu_and_tpu_with_pinned_products(method, x64):
    X, t = jax.ShapeDtypeStruct((4096, 100), np.uint8), jax.ShapeDtypeStruct((4096,), np.int8)
    with jax.enable_x64(x64):
        assert not unpinned_products(
            lambda X, t: reflin.solve(method, X, t, max_steps=2, trace=x64).a, X, t
        )


def test_an_unpinned_product_would_be_seen():
    assert unpinned_products(lambda A: A @ A, np.eye(2, dtype=np.float32))


block_by_block = jax.jit(_sweep.block_by_block)


@given(integer_sets([(11, 3)]), st.permutations(range(11)), st.sampled_from([0.0, 2.0]))
def test_the_block_form_makes_the_same_corrections(data, order, margin):
    X, t = data
    with jax.enable_x64(True), pytest.MonkeyPatch.context() as patch:
        patch.setattr(_sweep, "BLOCK_ROWS", 4)
        rule = reflin.Perceptron(margin=margin)._rule()
        a, rho = block_by_block(
            rule, Samples(Blocks(X, float), 1.0 * t, np.ones(11)), np.zeros(4), np.array(order)
        )
    twin = textbook.perceptron(X, t, margin=margin, order="shuffle", orders=[order], max_steps=1)
    assert a.tolist() == vector(twin).tolist()
    assert np.array(order)[np.flatnonzero(rho)].tolist() == [c.rows[0] for c in twin.corrections]


@pytest.mark.slow
def test_the_block_form_on_mnist():
    X, labels, *_ = reflin.datasets.mnist()
    with jax.enable_x64(True):
        rule = reflin.Perceptron()._rule()
        data = jax.device_put(
            Samples(Blocks(X, float), np.where(labels == 5, 1.0, -1.0), np.ones(len(X)))
        )
        a, updates = np.zeros(785), 0
        for _ in range(20):
            a, rho = block_by_block(rule, data, a, None)
            updates += np.count_nonzero(rho)
        assert (a[-1], updates) == (1794, 12644)


@pytest.mark.slow
@pytest.mark.parametrize("method", SHARDABLE, ids=name_of)
def test_sharded_rows_give_the_twins_answer(method):
    X, labels = pixels(27, 2)
    model = reflin.fit(method, X, labels, max_steps=3, devices=jax.devices("cpu"))
    twin = twin_of(
        method,
        X,
        2 * labels - 1,
        **({} if model.steps == 1 and method.name != "ho-kashyap" else {"max_steps": 3}),
    )
    assert ending(model) == ending(twin)
    np.testing.assert_allclose(vector(model), vector(twin), rtol=1e-11)


@pytest.mark.parametrize("method", SHARDABLE, ids=name_of)
@pytest.mark.slow
def test_no_device_receives_anything_that_grows_with_the_rows(method):
    n, d = 40_001, 24
    X, labels = pixels(n, d)
    with jax.enable_x64(True):
        rows, t, weight = reflin.shard(X, 2 * labels - 1, devices=jax.devices("cpu"))
        numeric, data = pure._as_samples(method, rows, t, weight, Origin())
        arguments = numeric, data, pure.starting_state(numeric, data, None, Origin()), 3
        lowered = jax.jit(programs.solve).lower(*arguments)
        program = lowered.compile({"xla_backend_optimization_level": 0})
        result = program(*arguments)
    single = reflin.fit(method, X, labels, max_steps=3)
    np.testing.assert_allclose(vector(result), vector(single), rtol=1e-10)
    transfers = re.findall(
        r"= (.*?) (?:all-\w+|all-to-all|collective-permute)\S*\(", program.as_text()
    )
    shapes = re.findall(r"\[([\d,]+)\]", " ".join(transfers))
    assert (
        0 < max(np.prod([int(size) for size in shape.split(",")]) for shape in shapes) <= 4 * d * d
    )


@pytest.mark.slow
def test_a_mesh_of_the_callers_own_works_inside_jit():
    X, labels = pixels(28, 2)
    mesh = jax.make_mesh((4,), ("batch",), devices=jax.devices("cpu"))
    with jax.enable_x64(True):
        rows, t = jax.device_put((X, 2 * labels - 1), NamedSharding(mesh, PartitionSpec("batch")))
        for method in (reflin.Fisher(), reflin.Perceptron()):
            twin = twin_of(
                method, X, 2 * labels - 1, **({"max_steps": 9} if method._sequential else {})
            )
            solve = jax.jit(lambda X, t, method=method: reflin.solve(method, X, t, max_steps=9))
            np.testing.assert_allclose(vector(solve(rows, t)), vector(twin), rtol=1e-11)
            with jax.set_mesh(mesh):
                np.testing.assert_allclose(
                    vector(reflin.solve(method, rows, t, max_steps=9)), vector(twin), rtol=1e-11
                )


@pytest.mark.slow
@pytest.mark.parametrize("method", [reflin.Fisher(), reflin.Perceptron()], ids=name_of)
def test_rows_from_shard_work_inside_jit(method):
    X, labels = pixels(27, 2)
    twin = twin_of(method, X, 2 * labels - 1, **({"max_steps": 9} if method._sequential else {}))
    with jax.enable_x64(True):
        solve = jax.jit(lambda X, t, w: reflin.solve(method, X, t, sample_weight=w, max_steps=9))
        found = solve(*reflin.shard(X, 2 * labels - 1))
    np.testing.assert_allclose(vector(found), vector(twin), rtol=1e-11)


def test_the_perceptrons_classes_are_spread_over_devices():
    X, labels = pixels(27, 2, classes=5)
    model = reflin.fit(reflin.Perceptron(), X, labels, max_steps=3, devices=jax.devices("cpu"))
    for k in range(5):
        twin = textbook.perceptron(X, np.where(labels == k, 1, -1), max_steps=3)
        assert [*model.weights[k], model.bias[k]] == vector(twin).tolist()


@pytest.mark.slow
def test_two_processes_with_unequal_rows(tmp_path):
    X, labels = pixels(27, 2)
    t = 2 * labels - 1
    np.savez(tmp_path / "0.npz", X=X[:20], t=t[:20])
    np.savez(tmp_path / "1.npz", X=X[20:], t=t[20:])
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
    command = [
        sys.executable,
        Path(__file__).with_name("one_of_two_processes.py"),
        address,
        tmp_path,
    ]
    workers = [subprocess.Popen([*command, rank], stdout=subprocess.DEVNULL) for rank in "01"]
    try:
        assert [worker.wait(300) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    for rank in "01":
        answers = json.loads((tmp_path / f"{rank}.json").read_text())
        assert (
            answers["batch-perceptron"]
            == vector(textbook.batch_perceptron(X, t, max_steps=3)).tolist()
        )
        np.testing.assert_allclose(answers["fisher"], vector(textbook.fisher(X, t)), rtol=1e-11)
        np.testing.assert_allclose(
            answers["ho-kashyap"], vector(textbook.ho_kashyap(X, t, max_steps=3)), rtol=1e-11
        )
