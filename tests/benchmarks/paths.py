"""What each tuned path gains: a job of the benchmark with it and without, each in a new process.

python tests/benchmarks/paths.py MNIST_FOLDER [PATH...]
"""

import json
import subprocess
import sys

import jax
import numpy as np
from jobs import Job
from run import jobs, median_seconds, timed

import reflin
from reflin._api import rows, tasks, use
from reflin._core.design import Design
from reflin._designs import blocks, choice, dense, kernel, pixels, sparse
from reflin._linalg import factorise
from reflin._runtime import in_place


def kernel_job(data, predicts):
    """The polynomial kernel on 1,000 digits: the fit, or 2,000 predictions."""
    X, labels, tests, *_ = reflin.datasets.mnist("digits", data=data)
    method = reflin.DualPerceptron(kernel="poly")

    def fit():
        return reflin.fit(method, X[:1000], labels[:1000] > 4, max_steps=2)

    model = predicts and fit()
    return Job("", (lambda: reflin.predict(model, tests[:2000])) if predicts else fit, None, None)


def expansion_in_jax(support, coefficients):
    """The scores as `jit(predict)` makes them."""
    K, Z = support

    @jax.jit
    def scores(X):
        return jax.lax.map(lambda x: coefficients @ K.of(K.measures(x[None], Z)), 1.0 * X)

    return jax.enable_x64(True)(lambda X: np.asarray(scores(X)))


PATHS = {  # the job, and the attribute to replace so that it goes without
    "native pass": ("perceptron", blocks.Blocks, "sweep", Design.sweep),
    "in_place": ("perceptron-general", in_place, "MIN_BYTES", 2**62),
    "quick factor": ("fisher", blocks.Blocks, "factor", dense.Dense.factor),
    "Pixels": ("fisher", pixels.Pixels, "products", blocks.Blocks.products),
    "Fractions": ("fisher-float", rows, "has_exact_scatter", lambda X: False),
    "shared scatters": ("fisher-pairs", tasks, "MAX_SHARED_SCATTER_ENTRIES", 0),
    "ManyPixels": ("ho-kashyap", choice, "MAX_KERNEL_PIXELS", 0),
    "inverted factor": ("ho-kashyap", dense, "MIN_INVERTED_SIDE", 2**62),
    "QR first": ("small-fisher", factorise, "MAX_UNCOMPRESSED_ROWS", 2**62),
    "JumpingGram": ("dual-wide", blocks.Blocks, "dual", dense.Dense.dual),
    "unrolling": ("sparse-perceptron", sparse, "UNROLLED", 1),
    "KernelBlocks": ("kernel-fit", kernel, "KernelBlocks", kernel.Kernelised),
    "NumPy kernel": ("kernel-predict", use, "expansion", expansion_in_jax),
}


def measure(data, path, side):
    job, *replacement = PATHS[path]
    if side == "without":
        setattr(*replacement)
    known = jobs(data).get(job, lambda: kernel_job(data, job == "kernel-predict"))
    fit = known().ours
    first = timed(fit)[1]
    return first, timed(fit)[1] if first > 5 else median_seconds(fit, 3)


if __name__ == "__main__":
    data, *names = sys.argv[1:]
    if names[-1:] in (["with"], ["without"]):
        print(json.dumps(measure(data, *names)))
        sys.exit()
    print("| Path | Job | Gain, first fit | Gain, warm |\n|---|---|--:|--:|")
    for name in names or PATHS:
        ours, plain = (
            json.loads(subprocess.check_output([sys.executable, __file__, data, name, side]))
            for side in ("with", "without")
        )
        gains = " | ".join(f"{b / a:.2f}×" for a, b in zip(ours, plain, strict=True))
        print(f"| `{name}` | `{PATHS[name][0]}` | {gains} |", flush=True)
