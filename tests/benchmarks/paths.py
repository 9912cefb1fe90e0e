"""What each tuned path gains: a job of the benchmark with it and without, each in a new process.

python tests/benchmarks/paths.py MNIST_FOLDER [PATH...]
"""

import json
import subprocess
import sys

from run import jobs, median_seconds, timed

from reflin._api import host
from reflin._designs import blocks, choice, dense, sparse
from reflin._linalg import whole
from reflin._runtime import in_place


def in_two_readings(X, w, shifts, weight):
    c = weight * (X.times(w) - shifts)
    return c, X.weighted_sum(c)


PATHS = {  # the job, and the attribute to replace so that it goes without
    "Fractions": ("fisher-float", host, "has_exact_scatter", lambda X: False),
    "whole": ("fisher", whole, "MAX_ROWS", 0),
    "in_place": ("perceptron-general", in_place, "MIN_BYTES", 2**62),
    "ManyPixels": ("ho-kashyap", choice, "MAX_KERNEL_PIXELS", 0),
    "JumpingGram": ("dual-wide", blocks.Blocks, "dual", dense.Dense.dual),
    "there_and_back": ("sparse-ridge", sparse.Sparse, "there_and_back", in_two_readings),
    "unrolling": ("sparse-perceptron", sparse, "UNROLLED", 1),
}


def measure(data, path, side):
    job, *replacement = PATHS[path]
    if side == "without":
        setattr(*replacement)
    fit = jobs(data)[job]().ours
    return timed(fit)[1], median_seconds(fit, 3)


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
