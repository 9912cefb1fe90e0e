"""How long `reflin check` takes, as a new process: python tests/benchmarks/check.py"""

import json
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


if __name__ == "__main__":
    main()
