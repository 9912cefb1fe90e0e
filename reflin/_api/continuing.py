"""Where each of `fit`'s runs begins, and what a model keeps so that they can go on."""

import dataclasses
import zlib
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from reflin._api.inputs import is_mask, is_sparse
from reflin._api.model import Model, Run
from reflin._api.rows import Rows
from reflin._api.standard import Standard
from reflin._api.states import at_rest, inherited, resumed
from reflin._api.task import resized, scattered
from reflin._core.conditions import conditions, require
from reflin._core.method import Method
from reflin._core.state import Origin, Path, State, Status
from reflin._designs.choice import in_quickest_type
from reflin._migrations import ANY_ROWS

ANEW = "To begin a new run from its weights, pass them as start, each row followed by its bias"


def starts(
    method: Method, start: Any, data: Rows, standard: Standard | None, count: int, is_batch: bool
) -> Sequence[State | None]:
    """One for each discriminant. `data` is raw; a batch counts as new rows, whatever it holds."""
    shape = count, data.X.shape[1] + 1
    if start is None:
        return [None] * count
    if method._kernel or (isinstance(start, Model) and start.method._kernel):
        return _with_kernel(method, start, data, standard)
    if isinstance(start, np.random.Generator):
        a = start.standard_normal(shape) * np.append(np.ones(shape[1] - 1), data.bias) + 0.0
    else:
        a = _weights(start) if isinstance(start, Model) else np.array(start, np.float64)
        if a.shape not in (shape, shape[1:]):
            raise ValueError(
                f"start needs {shape[1] - 1} finite weights and then the bias, not shape {a.shape}"
            )
        require(conditions(start=a, bias=data.bias), lambda _: shape[1] - 1)
        a = standard.vector(a) if standard else a
    if method._direct:
        return [None] * count
    if isinstance(start, Model) and start.method.name == method.name:
        return _continued(method, start, a, data, standard, is_batch)
    return [at_rest(row) for row in np.broadcast_to(a, shape)]


def run_of(method: Method, states: Sequence[State], data: Rows, standard: Any) -> Run | None:
    if method._direct:
        return None
    first, own_units = states[0], standard or method._kernel
    a, path, b, J = jax.tree.map(
        lambda *x: np.stack(x).astype(float), *((x.a, x._path, x._b, x._J) for x in states)
    )
    if path and np.array_equal(path.position, a):
        path = path._replace(position=None)
    run = Run(a=a if own_units else None, b=b, J=J, **(path._asdict() if path else {}))
    # Reading X once more is spared where nothing depends on it: a perceptron that has not ended.
    if first.counts is None and J is None and all(x.status == Status.MAX_STEPS for x in states):
        return run
    rows, options = _digest_of_rows(data, standard), _digest_of_options(method, data)
    absent = () if data.weight.all() else np.flatnonzero(data.weight == 0)
    return run._replace(rows=rows, options=options, absent=absent)


def _weights(model: Model) -> np.ndarray:
    return np.column_stack([np.atleast_2d(model.weights), model.bias])


def _with_kernel(method: Method, start: Any, data: Rows, standard: Any) -> list[State]:
    """A kernel's vector is a coefficient for each row, so only its own rows can go on with it."""
    if not isinstance(start, Model) or start.method._kernel != method._kernel:
        raise ValueError("with a kernel, start must be a model fitted with the same kernel")
    if start._run is None:
        raise ValueError("the model was saved by an older reflin, without its run; fit it again")
    if start._run.rows != _digest_of_rows(data, standard):
        raise ValueError("with a kernel, a run can only continue on the same rows and labels")
    return _continued(method, start, start._run.a, data, standard, False)


def _continued(
    method: Method, model: Model, a: np.ndarray, data: Rows, standard: Any, is_batch: bool
) -> list[State]:
    """The model as the states that it ended with, and what survives of them."""
    is_same_path = model.method._variant == method._variant
    has_rows = model.counts is not None or method.name == "ho-kashyap"
    if model._run is None and (has_rows or (is_same_path and method._variant not in ("", "last"))):
        raise ValueError(f"the model was saved by an older reflin, without its run. {ANEW}")
    run = model._run if model._run and standard is model._standard else Run()
    same_rows = not is_batch and _has_same_rows(model, run, data, standard)
    same_run = same_rows and run.options == _digest_of_options(method, data)
    if same_rows and has_rows and model.counts is None and run.b is None:
        raise ValueError(f"the model did not keep the targets of its rows. {ANEW}")

    def each(values: Any) -> Any:
        return None if values is None else np.asarray(values).reshape(len(a), -1)

    a = a if run.a is None else run.a
    position = a if run.position is None else run.position
    path = Path(position, run.unit, run.best, run.total, run.visits)
    earlier = State(
        a,  # type: ignore[arg-type]
        each(model.status)[:, 0].astype(np.int32),
        each(model.steps)[:, 0],
        each(model.updates)[:, 0],
        counts=each(model.counts),
        targets=run.b if model.targets is None else each(model.targets),
        _path=None if run.unit is None else path,
        _b=run.b,
        _J=run.J,
        _origin=Origin(model.method.name, model.method._variant),
    )
    whole = resumed(inherited(at_rest(a), earlier, method), same_rows, same_run)
    states = [jax.tree.map(lambda x, k=k: x[k], whole) for k in range(len(a))]

    def moved(values: np.ndarray) -> np.ndarray:
        """To the places of the rows that are present now. For other rows they are all 0."""
        present, places = np.delete(values, np.asarray(run.absent, int)), data.weight.nonzero()[0]
        return scattered(np.resize(present, len(places)), places, len(data.weight))

    return [resized(x, moved, moved if method._kernel else lambda w: w) for x in states]


def _has_same_rows(model: Model, run: Run, data: Rows, standard: Any) -> bool:
    if run.rows != ANY_ROWS:
        return run.rows is not None and run.rows == _digest_of_rows(data, standard)
    known = model.targets if model.counts is None else model.counts
    n = len(data.weight) if data.weight.all() else np.inf
    return n == known.shape[-1] if known is not None else run.b is None or n <= run.b.shape[-1]


def _digest_of_rows(data: Rows, standard: Any) -> int:
    """Absent rows add nothing."""
    present = slice(None) if data.weight.all() else data.weight > 0
    X, weight = data.X[present], data.weight[present]
    parts = [data.codes[present]]
    if is_sparse(X):
        parts += [X.data.astype(float), X.indices.astype(int), X.indptr.astype(int)]
    else:
        parts.append(in_quickest_type(X))
    parts += [weight] * (not is_mask(weight)) + list(standard or ())
    digest = 0
    for part in parts:
        digest = zlib.crc32(np.ascontiguousarray(part).data, digest)
    return digest


def _digest_of_options(method: Method, data: Rows) -> int:
    def plain(name: str, value: Any) -> Any:
        if isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
            value = jax.random.key_data(value)
        by_row = name in method._per_row and np.ndim(value)
        return np.asarray(value)[data.weight > 0 if by_row else ...].tolist()

    numeric = method._cast(data.dtype)
    options = [plain(x.name, getattr(numeric, x.name)) for x in dataclasses.fields(method)]
    narrow = [np.dtype(data.dtype).name] * (data.dtype != np.float64)  # it ends a run sooner
    return zlib.crc32(repr((options, data.bias, *narrow)).encode())
