"""How long `reflin check` takes, as a new process: python tests/benchmarks/check.py

With `mnist`, how `check_result` judges scikit-learn on 5v8. That needs REFLIN_TEST_DATA.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TESTS = Path(__file__).parents[1]
sys.path.insert(0, str(TESTS))

from checker import collection, submissions  # noqa: E402


def timed(*arguments):
    began = time.perf_counter()
    command = [sys.executable, "-m", "reflin", "check", *map(str, arguments), "--json"]
    output = subprocess.run(command, capture_output=True, cwd=TESTS).stdout
    return time.perf_counter() - began, json.loads(output)


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for kind, groups in (("right", "TEXTBOOK[METHOD]"), ("wrong", "first_wrong(METHOD)")):
            for method in collection.TEXTBOOK:
                (path := folder / "target.py").write_text(
                    f"import sys; sys.path.append({str(TESTS)!r})\n"
                    f"from checker.collection import *\nMETHOD = {method!r}\n"
                    "first_wrong = lambda m: next(f for k, f, _ in WRONG.values() if k == m)\n"
                    f"fit = {groups}\n"
                )
                seconds, report = timed(method, f"{path}:fit")
                print(f"{kind:6}{method:26}{report['verdict']:6}{seconds:5.1f} s", flush=True)
        path.unlink()
        seconds, report = timed("perceptron", submissions.write(folder), *submissions.FLAGS)
        right = sum(
            r["verdict"] == submissions.SUBMISSIONS[r["target"]][0] for r in report["results"]
        )
        print(
            f"a folder: {right} of {len(submissions.SUBMISSIONS)} right outcomes in {seconds:.0f} s"
        )


def mnist():
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.linear_model import Perceptron

    from reflin import datasets
    from reflin_oracle import check_result

    X, labels, *test, _ = datasets.mnist("5v8", data=Path(os.environ["REFLIN_TEST_DATA"], "mnist"))
    for method, model in (
        ("fisher", LinearDiscriminantAnalysis()),
        ("perceptron", Perceptron(shuffle=False, tol=None, max_iter=20)),
        ("perceptron", Perceptron(random_state=0)),
    ):
        w, b = model.fit(X.astype(float), labels).coef_[0], model.intercept_[0]
        one_wrong = w.copy()
        one_wrong[406] *= -1  # a pixel in the middle
        faults = {
            "as it is": (w, b),
            "a weight negated": (one_wrong, b),
            "the bias negated": (w, -b),
        }
        for words, weights in faults.items():
            began = time.perf_counter()
            report = check_result(method, X, labels, *weights, test=test)
            seconds, errors = time.perf_counter() - began, report.errors["test"]["errors"]
            print(f"{model}, {words}: {report.verdict}, {errors} test errors, {seconds:.1f} s")


if __name__ == "__main__":
    mnist() if sys.argv[1:] == ["mnist"] else main()
