"""The operations on each kind of rows, and the linear algebra, beside their formulas.

A whole fit refines its answer and may fall back on another route, and so can hide a wrong one.
"""
# mypy: disable-error-code="arg-type, assignment"

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.linalg import inv, pinv
from scipy.sparse import csr_array

from reflin import criteria
from reflin._bridge.on_data import SHARDS, placed
from reflin._core.design import Samples
from reflin._core.numerics import x64
from reflin._core.rule import Rule
from reflin._designs import choice, sharded, sparse
from reflin._linalg import factor, lapack, row_space
from reflin._runtime.compile import compiled
from reflin_oracle import gradients
from reflin_oracle.proofs._claims import Claim, Fit, close, refuses

Pairs = dict[str, tuple[Any, Any]]  # what the code gives, and what it should

# Whole numbers and quarters, so that NumPy's sums of products are exact, and many scores are 0.
RANDOM, N = np.random.default_rng(0), 51
FLOATS, BYTES = RANDOM.integers(-4, 5, (N, 40)) / 4, RANDOM.integers(0, 3, (N, 140), "uint8") ** 7
T, ORDER = RANDOM.choice([-1.0, 1], N), RANDOM.permutation(N)
C, WEIGHTS = RANDOM.integers(-9, 9, N) / 2, np.resize([0, 0.5, 2, 1, 0.25], N)
MASK = np.sign(WEIGHTS)

# The rows, their weights, the place, and what else `choice.design` is told.
BACK_ENDS: dict[str, tuple[Any, Any, str, dict[str, Any]]] = {
    "dense, no bias": (FLOATS, WEIGHTS, "cpu", {"backend": "dense", "one": 0}),
    "floats": (FLOATS, MASK, "cpu", {}),
    "pixels": (BYTES, MASK, "cpu", {}),
    "pixels, accelerator": (BYTES, MASK, "accelerator", {}),
    "pixels, shards, no bias": (BYTES, MASK, "shards", {"one": 0}),
    "pixels over 255": (BYTES[:, :20] / 255, MASK, "cpu", {"fractions": True}),
    "sparse": (csr_array(FLOATS), WEIGHTS, "cpu", {"shares_code": False, "one": 1}),
}


def _rho(margin: Any, made: Any, *own: Any) -> Any:
    """A fixed increment, or with a column one that depends on all that a rule may know."""
    return (margin <= own[0]) * (own[0] + made % 3) if own else (margin <= 0) * 2.0


@partial(compiled, static_argnames="name")
def _operations(Y: Any, name: str) -> Pairs:
    (X, s, _, options), D, i = BACK_ENDS[name], Y.X, ORDER[0]
    X = FLOATS if name == "sparse" else X
    one, w = options.get("one", 1), np.resize([3.0, -2, 0, -1], X.shape[1])
    Z, U, a = np.c_[X, np.ones(N)], np.c_[X, np.full(N, 1.0 * one)], np.append(w, -2)
    pairs: Pairs = {
        "scores": ([D.scores(a), *D.scores_and_sizes(a)], [Z @ a, Z @ a, abs(Z) @ abs(a)]),
        "a row": ([D.score(a, i), D.add(D.zeros(), i, 3.0)], [Z[i] @ a, 3 * U[i]]),
        "sums": ([D.combine(C), D.combined_sizes(s)], [C @ U, s @ abs(U)]),
        "squares": ([D.squares()], [(U**2).sum(axis=1)]),
        "a gradient": (D.scores_and_back(a, jnp.multiply, C), [Z @ a, Z @ a * C @ U]),
    }
    for text, increment, own, order in ("pass", 2.0, (), None), ("shuffle", None, (C,), ORDER):
        b, rho = a, np.zeros(0)
        for i in range(N) if order is None else order:
            amount = (s[i] > 0) * _rho(T[i] * Z[i] @ b, sum(rho != 0), *(x[i] for x in own))
            b, rho = b + amount * T[i] * U[i], np.append(rho, amount)
        arguments = Rule(jax.tree_util.Partial(_rho), increment, own), a, order
        pairs[f"a {text}"] = Y.sweep(*jax.tree.map(jnp.asarray, arguments)), [b, rho]

    means = np.array([np.average(X[k == T], 0, s[k == T]) for k in (-1, 1)])
    S_w, A, heavier = D.scatter(Y), X - means[1 * (T > 0)], s * (2 + T)
    S = S_w.reweighted(jnp.array([1.0, 3]))
    found = S_w.projections(w)[0], S.along(w)
    pairs["projections"] = found, [(X - means[0]) @ w, heavier @ (A @ w) ** 2]
    if name == "sparse":
        return pairs | {"spreads": ([S.spreads.sum(axis=0)], [heavier @ A**2])}
    pairs["centred rows"] = [S_w.scores(w) * s, S_w.correlations(C)], [A @ w * s, s * C @ A]
    pairs["the Gram matrix"] = [D.gram() if one else D.gram() is None], [Z @ Z.T if one else 1]
    if "backend" not in options:
        three, total = (S_w, S, D.total_scatter(Y)), X - one * np.average(X, 0, s)
        found = [D.products(x) * jnp.outer(x.units.scale, x.units.scale) for x in three]
        pairs["scatters"] = found, [A.T * s @ A, A.T * heavier @ A, total.T * s @ total]
    return pairs


def _back_end(name: str) -> Pairs:
    (X, s, place, options), t = BACK_ENDS[name], T
    if place == "shards":
        X, t, s = sharded.spread(X, t, s, jax.devices()[:SHARDS])
    with placed(place):
        D = (sparse.compressed if name == "sparse" else choice.design)(X, T.dtype, **options)
        return _operations(Samples(D, t, s, None, np.array_equal(s, MASK)), name=name)


@compiled
def _algebra() -> Pairs:
    M, v, E, pairs = FLOATS[:9, :3], C[:3], FLOATS[9:12, :3], {}
    R, S = np.triu(M.T @ M), M.T @ M
    for transposed, right in (False, inv(R)), (True, inv(R).T):
        solve = partial(lapack.solve_triangular, transposed=transposed)
        found = jax.vmap(solve)(np.array([R, 2 * R]), M[:2]), jax.jacrev(solve, 1)(R, E)[:, 0, :, 0]
        pairs[f"substitution, {transposed=}"] = found, [M[:2] @ right.T / [[1], [2]], right]
    (values, V), (rises, turns) = jax.jvp(lapack.eigh, [S], [E + E.T])
    found = [(V * rises[None] + turns * values[None]) @ V.T + (V * values[None]) @ turns.T]
    pairs["the derivative of eigenvectors"] = found, [E + E.T]
    A = M @ FLOATS[:3, :5]
    F, S = factor.from_rows(A / 4, factor.Units(jnp.full(5, 4.0), 2.0**-40, 9.0)), A.T @ A
    found = F.root.T @ F.root, F.for_many_solves().solve(jnp.asarray(S[0]))
    pairs["a factor of rank 3"] = found, [S, pinv(S, 1e-9) @ S[0]]
    rows = row_space.row_space(M.T, 0.5, 0 * R, 2.0**-40)
    rough, right = rows._replace(H=rows.H * (1 + 2**-24)), M @ inv(M.T @ M + np.eye(3) / 2)
    found = rough.shortest(v)[0], jax.jacrev(rows.shortest)(v)[0]
    pairs["the n x n ridge, refined and transposed"] = found, [right @ v, right]
    return pairs


def _criteria() -> Pairs:
    """What the general proofs of the gradients leave out."""
    X, w, S = FLOATS[:, :2], np.r_[3.0, -1], np.array([[[4.0, 6], [6, 9]], [[5, -1], [-1, 3]]])
    Y, a, J_s = T[:, None] * np.c_[X, np.ones(N)], np.r_[w, 2], jax.jit(criteria.squared_error)
    found = jax.jit(jax.value_and_grad(criteria.fisher))(w, *S)
    return {
        "J_F and its gradient": (found, [np.divide(*S @ w @ w), gradients.fisher(w, *S)]),
        "the rows of Y": ([jax.jit(criteria.normalised_samples)(X, T)], [Y]),
        "one target": ([J_s(a, Y, 1), refuses("shape", J_s, a, Y, Y)], [sum((Y @ a - 1) ** 2), 1]),
    }


def _check(name: str, compute: Callable[[], Pairs], _: Fit) -> Iterator[Claim]:
    with x64():
        pairs = jax.device_get(compute())
    wrong = [x for x in pairs if not all(map(close, *pairs[x]))]
    objection = f"these differ: {', '.join(wrong)}" if wrong else None
    yield Claim("rounded", f"{name}: {', '.join(pairs)}", not wrong, objection=objection)


CRITERIA = partial(_check, "criteria", _criteria)
CHECKS = [partial(_check, name, partial(_back_end, name)) for name in BACK_ENDS]
CHECKS += [partial(_check, "linear algebra", _algebra)]
