"""One side of the test of `jax.distributed`: solve with this process's own rows."""

import functools
import json
import sys
from pathlib import Path

import jax
import numpy as np
from jax._src.lib import _jax

import reflin

address, folder, rank = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 1)
jax.config.update("jax_enable_x64", True)
# JAX has no setting for the address that its CPU collectives listen on.
gloo = _jax.make_gloo_tcp_collectives
_jax.make_gloo_tcp_collectives = functools.partial(gloo, hostname="127.0.0.1")
jax.distributed.initialize(
    address,
    num_processes=2,
    process_id=rank,
    coordinator_bind_address=address,
    cluster_detection_method="deactivate",
)
X, t, weight = reflin.shard(**np.load(folder / f"{rank}.npz"))
answers = {
    method.name: np.asarray(
        reflin.solve(method, X, t, sample_weight=weight, max_steps=3).a
    ).tolist()
    for method in (reflin.BatchPerceptron(), reflin.Fisher(), reflin.HoKashyap())
}
(folder / f"{rank}.json").write_text(json.dumps(answers))
