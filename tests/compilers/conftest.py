"""XLA's real compilers, which need no device. `.ci/compilers` installs one and names it."""

import contextlib
import functools
import os

import jax
import numpy as np
import pytest
from jax.experimental import topologies

from reflin._runtime import compile, in_place

COMPILER = os.environ.get("REFLIN_COMPILER")

H100 = """
platform_name: "CUDA"
device_description_str: "NVIDIA H100 80GB HBM3"
dnn_version_info { major: 9 minor: 12 }
runtime_version { major: 13 }
gpu_device_info {
  cuda_compute_capability { major: 9 }
  core_count: 132 fpus_per_core: 128 clock_rate_ghz: 1.98
  threads_per_warp: 32 threads_per_block_limit: 1024 threads_per_core_limit: 2048
  block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
  registers_per_core_limit: 65536 registers_per_block_limit: 65536
  shared_memory_per_block: 49152 shared_memory_per_block_optin: 232448
  shared_memory_per_core: 233472 l2_cache_size: 52428800
  device_memory_size: 84929347584 memory_bandwidth: 3352320000000
}
"""
# Keep these. They stop the compilers from looking for a device, a cloud host or a log server.
VARIABLES = {
    "cuda": {
        "JAX_SKIP_CUDA_CONSTRAINTS_CHECK": "1",
        "XLA_FLAGS": "--xla_gpu_autotune_level=0 " + os.environ.get("XLA_FLAGS", ""),
    },
    "tpu": {
        "TPU_SKIP_MDS_QUERY": "1",
        "ALLOW_MULTIPLE_LIBTPU_LOAD": "1",
        "TPU_LOG_DIR": "disabled",
        "TPU_WORKER_HOSTNAMES": "localhost",
        "TPU_WORKER_ID": "0",
        "TPU_ACCELERATOR_TYPE": "v5litepod-4",
        "ENABLE_RUNTIME_UPTIME_TELEMETRY": "0",
    },
}
if COMPILER:
    os.environ.update(VARIABLES[COMPILER], JAX_PLATFORMS="cpu")


class Compiler:
    """Compiles a program for the device, and in place of running it answers with zeros."""

    def __init__(self, device):
        self.there = jax.sharding.SingleDeviceSharding(device)
        self.texts, self.used, self.busy = {}, [], False

    def compile(self, program, *arguments, **static):
        def placed(x):
            is_array = isinstance(x, jax.Array | np.ndarray | np.generic)
            return jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=self.there) if is_array else x

        self.busy = True
        try:
            lowered = program.lower(*jax.tree.map(placed, arguments), **static)
        finally:
            self.busy = False
        if (source := lowered.as_text()) not in self.texts:  # methods share some programs
            self.texts[source] = lowered.compile().as_text()
        self.used.append(self.texts[source])
        return jax.tree.map(lambda x: jax.device_put(np.zeros(x.shape, x.dtype)), lowered.out_info)


@pytest.fixture(scope="session")
def compiler():
    if not COMPILER:
        pytest.skip("needs an accelerator's compiler: run .ci/compilers")
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_disable_most_optimizations", False)  # the other tests save time so
    jax.devices()  # loads the plugins
    if COMPILER == "cuda":
        host = topologies.get_topology_desc(platform="cuda", target_config=H100, topology="1x1x1")
    else:
        host = topologies.get_topology_desc("v5e:2x2", "tpu")
    return Compiler(host.devices[0])


@pytest.fixture
def programs(compiler, monkeypatch):
    """programs(call) gives the device's text of each program that call() would run there."""
    make = compile._program

    def stand_in(function, static, _tuning, kinds):
        program = make(function, static, (), kinds)
        return program if compiler.busy else functools.partial(compiler.compile, program)

    def no_default(_device):
        return contextlib.nullcontext()

    # The library then takes the paths that it takes on such a host.
    no_default.value = None
    monkeypatch.setattr(jax, "default_device", no_default)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu" if COMPILER == "cuda" else "tpu")
    monkeypatch.setattr(in_place, "put", jax.device_put)
    monkeypatch.setattr(compile, "_program", stand_in)

    def of(call):
        compiler.used = []
        call()
        return compiler.used

    return of
