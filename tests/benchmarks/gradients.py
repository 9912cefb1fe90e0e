"""Time the gradient check, and score it beside finite differences on generated gradients.

python tests/benchmarks/gradients.py time
python tests/benchmarks/gradients.py score    (needs PyTorch)
"""

import argparse
import itertools
import statistics
import subprocess
import sys
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np


def hinge(w, b, X, y):
    slopes = -y * (y * (X @ w + b) < 1)
    return X.T @ slopes, slopes.sum()


def logistic(w, b, X, y):
    slopes = (1 / (1 + np.exp(-X @ w - b)) - y) / len(y)
    return X.T @ slopes + 2e-4 * w, slopes.sum()


def joint_perceptron(W, b, X, y):
    scores, own = X @ W.T + b, np.eye(len(W))[y]
    slopes = np.eye(len(W))[scores.argmax(axis=1)] - own
    return slopes.T @ X, slopes.sum(axis=0)


def softmax(W, b, X, y):
    scores = X @ W.T + b
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    slopes = odds / odds.sum(axis=1, keepdims=True) - np.eye(len(W))[y]
    return slopes.T @ X, slopes.sum(axis=0)


def fisher(w, S_b, S_w):
    return 2 * (S_b @ w - (w @ S_b @ w) / (w @ S_w @ w) * (S_w @ w)) / (w @ S_w @ w)


LOGISTIC = {"labels": "01", "reduction": "mean", "l2": 1e-4}
# The function, the criterion, the options, and the verdict that it must get.
JOBS = {
    "perceptron": (lambda a, Y: -Y[Y @ a <= 0].sum(axis=0), "perceptron", {}, "pass"),
    "squared error": (lambda a, Y, b: 2 * Y.T @ (Y @ a - b), "squared-error", {}, "pass"),
    "Fisher": (fisher, "fisher", {}, "pass"),
    "logistic, mean, L2": (logistic, "logistic", LOGISTIC, "pass"),
    "a loss of one's own": (hinge, lambda m: max(0, 1 - m), {}, "pass"),
    "joint perceptron, 3 classes": (joint_perceptron, "perceptron", {"classes": 3}, "pass"),
    "softmax, 3 classes": (softmax, "softmax", {"classes": 3}, "pass"),
    "softmax, 10 classes": (softmax, "softmax", {"classes": 10}, "pass"),
    "a bug in a softmax": (lambda *x: (softmax(*x)[0], 0.0), "softmax", {"classes": 3}, "bug"),
    "a bug": (lambda *x: (hinge(*x)[0], 0.0), "hinge", {}, "bug"),
    "three declarations missing": (logistic, "logistic", {}, "bug"),
}


def first_check(name):
    """With the oracle's import, and nothing kept from an earlier check."""
    fn, criterion, options, verdict = JOBS[name]
    start = time.perf_counter()
    from reflin_oracle import check_gradient

    report = check_gradient(fn, criterion, **options)
    print(time.perf_counter() - start)
    assert report.verdict == verdict, report


def times(repeats):
    print("| Check | Seconds |\n|---|--:|")
    for name in JOBS:
        command = [sys.executable, __file__, "time", "--only", name]
        seconds = [float(subprocess.check_output(command)) for _ in range(repeats)]
        print(f"| {name} | {statistics.median(seconds):.2f} |", flush=True)


def peer_arguments(subject, rng, convert):
    """A random point, and the loss as a function of the arguments that are differentiated."""
    arguments = dict(zip(subject.names, map(convert, subject.arguments(rng, 20, 5)), strict=True))

    def restricted(loss):
        return lambda *x: loss(*(arguments | dict(zip(subject.wrt, x, strict=True))).values())

    return [arguments[name] for name in subject.wrt], restricted


def check_grads(subject, rng):
    import jax.test_util

    def convert(x):
        x = np.asarray(x)
        return jax.numpy.asarray(x.astype(subject.precision) if x.dtype == float else x)

    with jax.enable_x64(True):
        chosen, restricted = peer_arguments(subject, rng, convert)
        try:
            jax.test_util.check_grads(restricted(subject.in_framework("jax")), chosen, 1, ["rev"])
        except AssertionError:
            return False
    return True


def gradcheck(subject, rng):
    import torch

    def convert(x):
        x = np.asarray(x)
        return torch.tensor(
            x, dtype=getattr(torch, subject.precision) if x.dtype == float else None
        )

    chosen, restricted = peer_arguments(subject, rng, convert)
    loss, chosen = restricted(subject.in_framework("torch")), [x.requires_grad_() for x in chosen]
    with warnings.catch_warnings(action="ignore"):  # that it wants float64
        return torch.autograd.gradcheck(loss, chosen, raise_exception=False)


def score(seed, right, wrong):
    sys.path.insert(0, str(Path(__file__).parents[1]))
    from gradient_subjects import DTYPES, right_subjects, wrong_subjects
    from reflin_oracle.gradient_checker import _check

    # The search for another declaration cannot change a verdict, and takes half of the time.
    _check.declaration = lambda *_: {}
    judges = {
        "`check_gradient`": lambda s, _: s.check().verdict == ("bug" if s.fault else "pass"),
        "`check_grads`": lambda s, rng: check_grads(s, rng) != bool(s.fault),
        "`gradcheck`": lambda s, rng: gradcheck(s, rng) != bool(s.fault),
    }
    frameworks, errors, totals = (None, None, "jax", "torch"), Counter(), Counter()
    sets = (right_subjects, right), (wrong_subjects, wrong)
    for subjects, count in sets:
        for k, subject in enumerate(itertools.islice(subjects(seed, frameworks), count)):
            totals[subjects, subject.precision] += 1
            for name, is_correct in judges.items():
                erred = not is_correct(subject, np.random.default_rng(k))
                errors[subjects, subject.precision, name] += erred
                if erred and name == "`check_gradient`":
                    print(f"Misjudged: {subject}", flush=True)
    print(f"| False alarms / misses | Right / wrong | {' | '.join(judges)} |\n|---|{'--:|' * 4}")
    for precision in DTYPES:
        cells = [" / ".join(str(totals[s, precision]) for s, _ in sets)]
        cells += [" / ".join(str(errors[s, precision, name]) for s, _ in sets) for name in judges]
        print(f"| {precision} | {' | '.join(cells)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["time", "score"])
    parser.add_argument("--only", choices=JOBS, help="time this check alone, in this process")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--seed", type=int, default=9001)
    parser.add_argument("--right", type=int, default=40)
    parser.add_argument("--wrong", type=int, default=100)
    options = parser.parse_args()
    if options.what == "score":
        score(options.seed, options.right, options.wrong)
    elif options.only:
        first_check(options.only)
    else:
        times(options.repeats)
