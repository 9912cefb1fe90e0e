"""How long `reflin mnist` takes in each checkout, with an empty cache and with a full one.

python tests/benchmarks/command.py CHECKOUT...
"""

import os
import statistics
import subprocess
import sys
import tempfile

from run import timed


def empty_then_full(checkout):
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"REFLIN_CACHE_DIR": cache, "PYTHONPATH": f"{checkout}/oracle"}
        command = [sys.executable, "-m", "reflin", "mnist"]
        return [
            timed(lambda: subprocess.check_output(command, cwd=checkout, env=environment))[1]
            for _ in range(2)
        ]


if __name__ == "__main__":
    rounds = [[empty_then_full(os.path.abspath(x)) for x in sys.argv[1:]] for _ in range(3)]
    for checkout, times in zip(sys.argv[1:], zip(*rounds, strict=True), strict=True):
        empty, full = map(statistics.median, zip(*times, strict=True))
        print(f"{checkout}: {empty:.1f} s with an empty cache, {full:.1f} s with a full one")
