"""Time the general proofs and the whole of `reflin prove`, each in a new process with no cache."""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time

GENERAL = """
from reflin._bridge import proving
assert all(claim.holds for name in proving.BY_NAME for claim in proving.parts(name)[0])
"""
JOBS = {"general proofs": (["-c", GENERAL], 10), "reflin prove": (["-m", "reflin", "prove"], 90)}


def seconds(arguments):
    """On the wall, and of CPU."""
    cpu, began = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    with tempfile.TemporaryDirectory() as empty:
        env = os.environ | {"REFLIN_CACHE_DIR": empty, "JAX_COMPILATION_CACHE_DIR": empty}
        env["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"  # as the command sets it
        subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL, env=env)
    return time.perf_counter() - began, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, median of {repeats}")
    for name, (arguments, target) in JOBS.items():
        runs = [seconds(arguments) for _ in range(repeats)]
        wall, cpu = map(statistics.median, zip(*runs, strict=True))
        print(f"{name}: {wall:.1f} s, {cpu:.1f} s of CPU (target: under {target} s)")
