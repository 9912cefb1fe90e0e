"""Jobs in which each side is a new process, timed from its start, with nothing compiled."""

import compileall
import os
import subprocess
import sys

from jobs import Job

import reflin

OURS = """
import reflin
def answer(X, y):
    return reflin.predict(reflin.fit(reflin.Fisher(threshold="bayes", ddof=0), X, y), X[:300])
"""
PEER = """
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
def answer(X, y):
    return LinearDiscriminantAnalysis(solver="lsqr").fit(X, y).predict(X[:300])
"""
SMALL = """
import numpy as np
for d in {widths}:
    y = np.arange(300) % 2
    print(answer(np.random.default_rng(d).normal(size=(300, d)) + y[:, None] / d, y).tolist())
"""
MNIST = """
from reflin.datasets import mnist
print(answer(*mnist("ge5", data={data!r})[:2]).tolist())
"""


def in_new_processes(work):
    compileall.compile_dir(reflin.__path__[0], quiet=1)  # as pip has done for the peer
    environment = {k: v for k, v in os.environ.items() if k != "JAX_COMPILATION_CACHE_DIR"}

    def output(side):
        return lambda: subprocess.check_output([sys.executable, "-c", side + work], env=environment)

    return Job("LDA, lsqr", output(OURS), output(PEER), bytes.__eq__)


def jobs(data):
    return {
        "new-process": lambda: in_new_processes(SMALL.format(widths=[5])),
        "new-process-widths": lambda: in_new_processes(SMALL.format(widths=range(2, 26, 2))),
        "new-process-mnist": lambda: in_new_processes(MNIST.format(data=data)),
    }
