"""Time reflin and its peers in turn, and check that they agree. Each job has its own process."""

import argparse
import importlib
import json
import os
import platform
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

LONG_SECONDS = 10  # a peer that takes longer is timed only once
HEADER = """| Job | Against | reflin, s | {}, s | {} | First, s | Extra memory, MB | Agree |
|---|---|--:|--:|--:|--:|--:|---|"""


def timed(function):
    start = time.perf_counter()
    result = function()
    return result, time.perf_counter() - start


def median_seconds(function, repeats):
    time.sleep(0.5)  # the other side's idle threads are still spinning
    function()
    return statistics.median(timed(function)[1] for _ in range(repeats))


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )


def measure(job, repeats):
    before = peak_megabytes()
    ours, first = timed(job.ours)
    memory = peak_megabytes() - before
    theirs, peer_seconds = timed(job.peer)
    agree, seconds = bool(job.agree(ours, theirs)), median_seconds(job.ours, repeats)
    if peer_seconds < LONG_SECONDS:
        peer_seconds = median_seconds(job.peer, repeats)
    cells = [
        job.peer_name,
        f"{seconds:.3g}",
        f"{peer_seconds:.3g}",
        f"{seconds / peer_seconds:.1f}" if job.is_growth else f"{peer_seconds / seconds:.2f}×",
        f"{first:.1f}",
        f"{memory:.0f}",
        "yes" if agree else "NO",
    ]
    return {"cells": cells, "agree": agree, "is_growth": job.is_growth}


def hardware():
    import jax
    import sklearn

    info = Path("/proc/cpuinfo")
    names = (
        [line for line in info.read_text().splitlines() if "model name" in line]
        if info.exists()
        else []
    )
    processor = names[0].partition(":")[2].strip() if names else platform.processor()
    return (
        f"{processor}, {os.cpu_count()} cores; device {jax.devices()[0].device_kind}; Python "
        f"{platform.python_version()}, JAX {jax.__version__}, scikit-learn {sklearn.__version__}"
    )


def jobs(data):
    modules = map(importlib.import_module, ("jobs", "first_answer", "family", "analysis"))
    return {name: job for module in modules for name, job in module.jobs(data).items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="JOB", help=f"of: {', '.join(jobs(None))}")
    parser.add_argument("--data", help="a folder of MNIST files; by default they are downloaded")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    known = jobs(options.data)
    if options.here:
        print(json.dumps(measure(known[options.names[0]](), options.repeats)))
        return 0

    # These pin OpenBLAS to an older processor, which would hold the peers back.
    environment = {
        k: v for k, v in os.environ.items() if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    }
    command = [sys.executable, __file__, "--here", f"--repeats={options.repeats}"]
    command += [f"--data={options.data}"] if options.data else []
    print(HEADER.format("Peer", "Ratio"))
    agreed, growth = True, []
    for name in options.names or known:
        output = subprocess.run(
            [*command, name], env=environment, stdout=subprocess.PIPE, check=True
        )
        result = json.loads(output.stdout.splitlines()[-1])
        agreed &= result["agree"]
        row = f"| `{name}` | {' | '.join(result['cells'])} |"
        growth.append(row) if result["is_growth"] else print(row, flush=True)
    if growth:
        print("", HEADER.format("Smaller job", "Times as long"), *growth, sep="\n")
    print(f"\n{hardware()}")
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
