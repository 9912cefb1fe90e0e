"""Every method at MNIST's size, through the real compiler; and what the CUDA programs do."""

import math
import os
import re

import numpy as np
import pytest

import reflin
from reflin._designs import choice
from reflin._designs.blocks import Blocks
from reflin._designs.sweeps import gpu
from reflin._methods import METHODS

N, D = 60_000, 784
CUDA = os.environ.get("REFLIN_COMPILER") == "cuda"
on_cuda = pytest.mark.skipif(not CUDA, reason="needs the CUDA compiler: run .ci/compilers")
KERNEL = 'custom_call_target="__gpu$xla.gpu.triton"'
MAX_WAITS = 8  # in a pass: the rounding policy's few branches


def pixels(classes=2, n=N):
    return np.zeros((n, D), np.uint8), np.arange(n) % classes


def fitting(method, classes=2, n=N, **options):
    return lambda: reflin.fit(method, *pixels(classes, n), max_steps=1, **options)


def the_passes(texts):
    """The program that takes the steps is the last."""
    return texts[-1]


def times_run(text, own):
    """A function of a line: Σ own(line) over all that it runs, with a loop's body at every turn."""
    bodies = dict(re.findall(r"^(?:ENTRY )?(%\S+) .*\{\n((?:.+\n)*?)\}", text, re.MULTILINE))

    def inside(line):
        called = [name for name in re.findall(r"%[\w.-]+", line) if name in bodies]
        return [sum(map(total, bodies[name].splitlines())) for name in called]

    def total(line):
        inner = inside(line)
        if " while(" in line:
            turns = re.search(r'known_trip_count":\{"n":"(\d+)', line)
            if turns:
                return int(turns[1]) * sum(inner)
            return math.inf if own(line) + sum(inner) else 0
        return own(line) + (max(inner) if " conditional(" in line else sum(inner))

    return inside


def is_a_wait(line):
    """A GPU tells the host each branch's choice, and whether a loop of unknown length goes on."""
    return " conditional(" in line or (" while(" in line and "known_trip" not in line)


def is_a_factorisation(line):
    return bool(re.search(r'custom_call_target="[^"]*(geqrf|potrf|cholesky|syevd)', line))


def waits_in_a_pass(text):
    # The passes are the outermost loop of unknown length. Any other is in it, or before it.
    unknown = [line for line in text.splitlines() if " while(" in line and is_a_wait(line)]
    assert unknown
    return max(1 + sum(times_run(text, is_a_wait)(line)) for line in unknown)


def in_a_whole_run(text, own):
    return sum(times_run(text, own)(re.search(r"^ENTRY (%\S+)", text, re.MULTILINE)[1]))


def multiplies_bytes(text):
    """Whether some product is summed in int32, which only that of bytes is."""
    return bool(re.search(r"= \(?s32\[.*( dot\(|__cublas)", text))


@pytest.mark.parametrize("name", METHODS)
def test_every_method_compiles_as_fit_runs_it(programs, name):
    method = METHODS[name]()
    texts = programs(fitting(method))
    assert any(f"u8[{N},{D}]" in text for text in texts)
    assert not re.search(r'custom_call_target="[^"]*callback', "".join(texts))
    if CUDA and method._sequential:
        assert the_passes(texts).count(KERNEL) == 1
        assert waits_in_a_pass(the_passes(texts)) <= MAX_WAITS
    if CUDA and name in ("perceptron", "least-squares", "fisher"):
        assert any(map(multiplies_bytes, texts))


@pytest.mark.parametrize("name", METHODS)
def test_every_method_compiles_in_float32(programs, name):
    method, (X, labels) = METHODS[name](), pixels()
    (text,) = programs(lambda: reflin.solve(method, X, 2 * labels - 1, max_steps=20))
    assert f"f32[{D + 1}]" in text
    assert "f64[" not in text
    if CUDA and method._sequential:
        assert text.count(KERNEL) == 1
        assert waits_in_a_pass(text) <= MAX_WAITS


def test_fit_in_float32_compiles_with_no_float64(programs):
    assert "f64[" not in "".join(programs(fitting(reflin.Perceptron(), dtype="float32")))


def test_ten_classes_compile_for_fisher(programs):
    assert f"f64[10,{D + 1}]" in the_passes(programs(fitting(reflin.Fisher(), classes=10)))


def test_a_kernel_perceptron_compiles(programs):
    text = the_passes(
        programs(fitting(reflin.DualPerceptron(kernel="poly", gamma=1e-5), classes=10))
    )
    assert not CUDA or KERNEL in text


@on_cuda
@pytest.mark.parametrize(
    "method",
    [reflin.Perceptron(), reflin.Perceptron(order="shuffle", seed=0, decay=True, keep="average")],
    ids=repr,
)
def test_ten_classes_share_one_kernel_and_their_waits(programs, method):
    text = the_passes(programs(fitting(method, classes=10)))
    (kernel,) = [line for line in text.splitlines() if KERNEL in line]
    assert "grid_x = 10" in kernel
    assert waits_in_a_pass(text) <= MAX_WAITS


@on_cuda
@pytest.mark.parametrize("options", [{"multiclass": "joint"}, {"bias": False}], ids=str)
def test_the_passes_that_have_no_kernel_do_not_wait_either(programs, options):
    text = the_passes(programs(fitting(reflin.Perceptron(), classes=10, **options)))
    assert waits_in_a_pass(text) <= MAX_WAITS


@on_cuda
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("name", ["least-squares", "fisher"])
def test_a_million_rows_take_few_factorisations_and_few_waits(programs, name, dtype):
    """With the fallback to QR, which `fit` runs here because every result is 0."""
    X, labels = np.full((10**6, 100), 0.5, dtype), np.arange(10**6) % 2
    texts = programs(lambda: reflin.fit(METHODS[name](), X, labels))
    assert 0 < sum(in_a_whole_run(text, is_a_factorisation) for text in texts) <= 20
    assert sum(in_a_whole_run(text, is_a_wait) for text in texts) <= MAX_WAITS


@on_cuda
def test_the_cpus_small_blocks_would_be_seen(programs, monkeypatch):
    monkeypatch.setattr(Blocks, "block_of", lambda _, rows: rows)
    texts = programs(
        lambda: reflin.fit(reflin.Fisher(), *(x[:, :99] if x.ndim > 1 else x for x in pixels()))
    )
    assert sum(in_a_whole_run(text, is_a_factorisation) for text in texts) > 200


@on_cuda
def test_nor_does_the_plain_path(programs, monkeypatch):
    monkeypatch.setattr(gpu, "_is_trusted", lambda *_: False)
    text = the_passes(programs(fitting(reflin.Perceptron(), n=N - 1)))  # so it is traced anew
    assert KERNEL not in text
    assert waits_in_a_pass(text) <= MAX_WAITS


@on_cuda
def test_a_wait_at_each_correction_would_be_seen(programs, monkeypatch):
    monkeypatch.setattr(choice, "tuning_for", lambda _: choice.ACCELERATOR)
    assert waits_in_a_pass(the_passes(programs(fitting(reflin.Perceptron())))) == math.inf
