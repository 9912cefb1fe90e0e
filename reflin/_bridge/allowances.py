"""The library's allowances for rounding, and its limits, each beside the formula that it must obey.

A fit shows an allowance only on data within a hair of it, so these claims call the code itself.
They show that each is what it is said to be, not that it is enough.
"""
# mypy: disable-error-code="arg-type, assignment, call-arg, misc"

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import jax
import numpy as np
from numpy.linalg import eigvalsh, norm, pinv
from scipy.linalg import hadamard
from scipy.sparse import csr_array

import reflin
from reflin._api.states import at_rest
from reflin._core.design import Samples
from reflin._core.kernel import Kernel
from reflin._core.numerics import x64
from reflin._core.scatter import Means
from reflin._designs import blocks, choice, dense, kernel, pixels, sparse
from reflin._designs.sweeps import cpu
from reflin._linalg import classes, conjugate, factor, factorise, lapack, ledoit_wolf, wide, witness
from reflin._linalg.summary import Summary, joined
from reflin._methods import thresholds
from reflin._runtime.compile import compiled
from reflin_oracle.proofs._claims import EPSILON, Claim, Fit, refuses

Facts = Iterator[tuple[str, Any, Any]]  # what is claimed, what the code gives, and what it should
SIDES, INSIDE = np.array([0.9, 1.1]), [True, False]  # of a threshold


def _run(function: Any, *arguments: Any) -> Any:
    """As one program, where JAX would compile each operation by itself."""
    if inspect.ismethod(function):
        return _run(function.__func__, function.__self__, *arguments)
    return jax.device_get(compiled(function)(*arguments))


class _Table:
    """The first row is absent. Of the columns, one is nearly dependent, one is, and two are 1."""

    def __init__(self, n: int, unit: float, weights: Any, rows: int = 400) -> None:
        random = np.random.default_rng(n)
        x, y, z = random.integers(-99, 50, (3, rows))
        self.X = X = unit * np.c_[x, y, x + z / 64, y / 2 - x / 4, np.ones((rows, 2))]
        self.t = t = np.resize([1.0, -1], rows)
        self.s = s = np.resize(weights, rows) * np.isin(range(rows), range(1, n + 1))
        self.w, X[0], self.unit = unit * random.normal(size=6), 8 * X[0], unit
        self.means = np.array([s[t == k] @ X[t == k] / s[t == k].sum() for k in (-1, 1)])
        self.A = (X - self.means[1 * (t > 0)]) * np.sqrt(s)[:, None]  # S_w is AᵀA
        self.total = (X - s @ X / s.sum()) * np.sqrt(s)[:, None]
        self.tolerance = (8 + min(n / 2, 8 * n**0.5)) * EPSILON
        self.Y: Any = Samples(dense.Dense(X, X.dtype), t, s)
        self.S_w = jax.device_get(self.Y.X.scatter(self.Y))
        self.classes = jax.device_get(self.S_w.factorised())


@functools.partial(jax.jit, static_argnums=(0, 1))
def _with_epsilon(module: Any, function: Callable, epsilon: Any, *arguments: Any) -> Any:
    """Rounding would blur a threshold of a few eps, so this moves eps to where the data is."""
    with mock.patch.object(module, "epsilon", return_value=epsilon):
        return function(*arguments)


def _fisher(T: _Table) -> Facts:
    summary, Y, w = T.S_w.summary(), T.Y, T.w
    merged = _run(summary.merge, summary._replace(tolerance=0.0))
    text = "a column errs by tol = (8 + min(n/2, 8 sqrt n)) eps, and by twice that in a summary"
    yield text, [T.S_w.units.tolerance, merged.tolerance / 2], T.tolerance
    means = Means(np.c_[[0, 0.5, 0.25]], np.c_[[9.0, 7, 7]][:, None], np.full((3, 1, 1), 7.0))
    whole = _run(joined, Summary(means, np.zeros((1, 1)), np.r_[1.0, 7]))
    text = "joined summaries keep a row of each class as its origin, and the largest tol"
    yield text, np.append(whole.means[1:], whole.tolerance), 7
    S_w = sparse.compressed(csr_array(T.X), T.X.dtype, False, 1).scatter(Y)
    for scatter, origin in (S_w, 0), (T.S_w, T.X[np.argmax(T.s * (T.t < 0))]):
        sizes = (abs(T.X - origin) + abs(T.means[0] - origin)) @ abs(w)
        found = _run(scatter.projections, w)[1] / EPSILON
        yield "a projection errs by 64 eps times its terms", found, 64 * max(sizes[T.s > 0])
    counts, offsets = T.S_w.means.counts, np.outer([-8, -2], np.full(6, T.unit))
    gap = 4 * EPSILON * (8 * T.unit + norm(T.A, axis=0) / T.s.sum() ** 0.5)
    moved = [np.array([0 * gap, -6 * T.unit - k * gap * (np.arange(6) == 2)]) for k in SIDES]
    found = [_run(classes.are_equal, Means(counts, x, offsets), norm(T.A, axis=0)) for x in moved]
    yield "means are equal within 4 eps of their offset and spread", found, INSIDE
    gains = 8 * EPSILON * T.s.sum() * SIDES
    found = [_run(thresholds._first_best, np.array([0, x]), Y) == 0 for x in gains]
    yield "two cuts are as good within 8 eps of the total weight", found, INSIDE

    S = T.A.T @ T.A / 2 + norm(T.A) ** 2 / 12 * np.eye(6)
    miss, size = (norm(v / np.diag(S) ** 0.5) for v in (S @ w - T.means[0], T.means[0]))
    found = _run(_run(S_w.shrunk, 0.5).loss, w[None], T.means[:1]) * EPSILON
    yield "on sparse rows the error is estimated by the relative residual", found, miss / size
    Z = T.A[:, :4] / norm(T.A[:, :4], axis=0)
    size, fourth = norm(Z.T @ Z) ** 2, sum(norm(Z, axis=1)[T.s > 0] ** 4 / T.s[T.s > 0])
    edge = min(1 - size / T.s.sum() / fourth, 1 - 4 / size) / 64
    gamma = functools.partial(_with_epsilon, ledoit_wolf, inspect.unwrap(ledoit_wolf.intensity))
    found = [gamma(k * edge, T.S_w) > 0 for k in (0.999, 1.001)]
    yield "Ledoit and Wolf's two differences are 0 within 64 eps of their terms", found, INSIDE


def _factor(T: _Table) -> Facts:
    F, lengths, v, Y = T.classes.factor, norm(T.A, axis=0), T.means[0], T.Y
    basis = np.array(F.basis)[F.alive]
    unit_inverse = pinv(T.A[:, basis] / lengths[basis])
    condition = norm(unit_inverse, 2)
    yield "condition is 1 over the least singular value of the unit columns", F.condition, condition
    reach = norm(v[basis] / lengths[basis] @ unit_inverse) + T.s.sum() ** -0.5
    sizes, B = abs(v) + reach * lengths, pinv(T.A[:, basis]) @ T.A
    noise = T.tolerance * (sizes + sizes[basis] @ abs(B))
    yield "a null part is rounding within tol times its terms", _run(F.unexplained, v)[1], noise
    ratio = (T.tolerance / EPSILON) ** 0.5 * max(abs(v[:4]) / lengths[:4]) / max(abs(T.w) * lengths)
    found = _run(T.classes.loss, -abs(T.w[None]), v[None]) / condition**2
    text = "w = S^-1 v loses condition^2 times sqrt(tol/eps) |v|/|w|, or times condition if less"
    yield text, found, min(ratio, condition)
    J = _run(reflin.Fisher()._criterion, at_rest(np.zeros(7)), Y)
    yield "w = 0 loses nothing, and has J_F = 0", [_run(T.classes.loss, 0 * v[None], v[None]), J], 0

    for k, scale in (0.9, 1.0), (1.1, 2.0):
        M, units = T.unit * np.c_[[4, 0], [3, k * 18**0.5 / 2**20]], (np.r_[1, scale], 2**-20, 1.0)
        F = _run(factor.from_rows, M, factor.Units(*units))
        found = F.rank, 1 + F.basis[0]
        yield "the largest column comes first, and passes its share of tol on", found, scale

    inverse, b = Y.X.inverse(Y, None), 1 + T.s
    for power in 1, 2:
        inverse = inverse._replace(factor=inverse.factor._replace(needs_refining=power == 1))
        noise = 16 * inverse.condition**power * max(b) + 4 * abs(T.w) @ abs(T.s @ T.X) / T.s.sum()
        text = "Ya errs by 16 eps condition max(b), squared if unrefined, and 4 eps |w|.|mean|"
        yield text, _run(inverse.noise, np.append(T.w, 1), b), noise * EPSILON
    inverses = [Y.X.inverse(Y, T.unit**2, counted) for counted in (False, True)]
    (free, Ya, _), (a, _, loss) = (_run(Y.solve, x, b) for x in inverses)
    size = (T.s @ (Ya - b) ** 2 / T.s.sum() * max(T.s)) ** 0.5 + norm(T.total @ (a - free)[:-1])
    right = _run(inverses[1].factor.loss, a[:-1], size)
    yield "a ridge's |v| is its misfit, and what the bias adds to the scores", loss, right


def _quick_route(T: _Table) -> Facts:
    def quickly(*columns: Any, error: float = 0) -> Any:
        X = blocks.Blocks(np.c_[(*columns, 0 * x)], x.dtype)
        A = X.scatter(Samples(X, T.t[:8], np.ones(8)))
        S = np.array(factorise._scatter_and_pivots(A)[0])
        S[0, 3] *= 1 + error
        A = dataclasses.replace(A, units=A.units._replace(tolerance=np.float64(error + 2**-48)))
        return jax.device_get(factorise._from_scatter(A, S, np.r_[1, 1, 1, 0, 1], k=1))

    x, y, z, u = T.unit * hadamard(8)[4:]
    for tilt, share in (1.1, 1.1), (0.9, 1.1), (1.1, 0.9):
        near, small = x + tilt * 2**0.5 * EPSILON ** (1 / 6) * y, round(share * 16) * 2**-14 * z
        text = "S serves up to a condition of eps^(-1/6), if no column is 1,024 times what it sums"
        yield text, quickly(x, near, small, x + small)[1], min(tilt, share) > 1
    F, G = (quickly(x, y, z, x + z + k * 15**0.5 / 2**20 * u, error=2**-20)[0] for k in SIDES)
    text = "the rows correct S, and a column must pass tol times its terms and twice the correction"
    yield text, [F.B[0, 3] == 1, F.rank, G.rank], [1, 3, 4]
    P = pixels.Pixels(black := np.zeros((2**17, 1), np.uint8), x.dtype, blocks.ACCELERATOR)
    A = P.scatter(Samples(P, np.resize(T.t, 2**17), np.ones(2**17), unweighted=True))
    wide_row = pixels.Pixels(black.T, x.dtype)
    found = np.append(_run(P.products, A) + 1, _run(wide_row.among, wide_row))
    yield "2^17 products of pixels, which would overflow int32, are summed exactly", found, 1


def _wide(T: _Table) -> Facts:
    T = _Table(5, T.unit, T.s[1:4], rows=6)

    def condition(Z: Any, ridge: float, means: int) -> float:
        squares = eigvalsh(Z @ Z.T) + ridge
        squares[: sum(T.s == 0) + means] += (typical := squares.mean())  # mixtures that are 0
        return float(typical * sum(1 / squares)) ** 0.5

    inverse, _ = wide._ridge(T.Y.X.total_scatter(T.Y), ridge := 64 * T.unit**2, False)
    (a, loss), kappa = _run(inverse.solve, T.t), condition(T.total, ridge, 1)
    misfit = T.s @ (T.X @ a[:-1] + a[-1] - T.t) ** 2 / (T.s @ (T.t - T.s @ T.t / T.s.sum()) ** 2)
    text = "the n x n ridge loses condition (1 + condition misfit), and is trusted up to 8,192"
    yield text, loss, kappa * (1 + kappa * misfit**0.5)
    yield text, wide._is_trusted(inverse.rows._replace(condition=np.r_[8192, 8193])), INSIDE
    F, ridge = _run(wide._shrunk, _run(T.S_w.shrunk, 2**-12))[0], norm(T.A) ** 2 / 6 / 2**12
    Z = T.A * (1 - 2**-12) ** 0.5
    kappa, squares = condition(Z, ridge, 2), norm(Z, axis=0) ** 2 + ridge
    found = F.condition, _run(F.loss, -abs(T.w[None]), 3.0) * max(abs(T.w) * squares**0.5)
    right = max(kappa, (max(squares) / ridge) ** 0.5), 3 * kappa * max(squares) / ridge
    yield "and a shrinkage loses condition times the largest square over the ridge", found, right
    found = np.append(_run(F.loss, 0 * T.w[None], 3.0), _run(F.unexplained, T.w)[1] / T.tolerance)
    yield "or nothing if w = 0, and a null part errs by tol of its size", found, [0, *abs(T.w)]
    text = "past a condition of 8,192 an SVD drops the rows below tol times the largest"
    sides = [(2**-13.5 * k, 0.5) for k in SIDES] + [(2**-20 * k, 2**-20) for k in SIDES]
    for (small, tolerance), rank in zip(sides, [1, 2, 1, 2], strict=True):
        Z = T.unit * np.diag([1, small])
        rows = _run(wide.row_space, Z, ridge := (Z[1, 1] / 8) ** 2, 0 * Z, tolerance)
        right = (np.arange(2) < rank) / (Z.diagonal() ** 2 + ridge)
        kappa = max(1, sum(right) * ((Z**2).sum() / 2 + ridge)) ** 0.5
        yield text, [rows.rank, rows.condition, *(rows.H**2).sum(axis=1)], [rank, kappa, *right]


def _null_space(T: _Table) -> Facts:
    def with_unit_lead(W: Any) -> tuple[Any, float]:
        leads, own = ((W[:, None] - W) * (M[:, None] - M)).sum(axis=2) / 2, (W * M).sum(axis=1)
        return np.c_[W, -own / 2] / min(leads[leads > 0]), max(own) / min(leads[leads > 0])

    a, reach = np.sin(np.arange(21)).reshape(3, 7) * 2**10, EPSILON ** (-1 / 3)
    for levels in [0, 0, 4, 2], [8, 0, 8, 1 / 35], [8, 0, 8, 1 / 37], [1, 8, 1, 8.01]:
        M = -T.unit * np.pad(np.reshape(levels, (2, 2)), [(1, 0), (4, 0)])
        (plain, spread), (even, least) = map(with_unit_lead, (M, M / (M**2).max(0).clip(1e-99)))
        lead = (6000 + reach) / 2 + 2 * np.ptp(a[:, -1] + (a[:, :-1] * M).sum(axis=1) / 2)
        right = lead * (even if spread > max(reach, least) else plain) + a * (not M[1].any())
        F = T.classes._replace(means=Means(np.r_[1e3, 2e3, 3e3], 3 * T.unit * M, -T.unit * M))
        found, _, loss = _run(F.null_space_first, a, M, M, 2.0)
        yield "the null space leads by n + eps^(-1/3) variances, in the units stated", found, right
        size = max(abs(right[:, :-1]) @ abs(2 * T.unit * M).max(axis=0)) / lead
        yield "and loses the size of its scores over that lead", loss, max(size, min(spread, least))
    E, noise = -T.unit * np.c_[[8, 3 * SIDES[1], 3 * SIDES[0], 0], np.zeros(4)], np.full(2, T.unit)
    found = _run(classes._first_equal, E, noise, E[-1], 2 * noise)
    yield "two null parts are tied within the sum of their roundings", found, 2
    E = E[[0, 0, 3]]
    found = [_run(classes._with_unit_lead, E, E, np.eye(3) >= k)[1] for k in (1, 0)]
    yield "a lead is at least eps of the scores, or 1 if all tie", found, [2**52, E[0, 0] ** 2]
    M, axes = T.unit * np.c_[[8.0, -8, 0], [1, 1, -2]], classes.Factored.directions
    for k, divisor in (0.9, 0.25), (0.9, 0.0), (1.1, 4.0):
        found = abs(_with_epsilon(classes, axes, k / 64, None, M, M, divisor, np.ones(3) / 3))
        right = (divisor or 1) ** 0.5 * np.diag([1, k < 1])
        yield "an axis within K eps of the best one's variance is 0", found + 1, right + 1
    for pool, rows, divisor in ("scatter", 8, 6), ("covariance", 1, 2):
        S_w = mock.Mock(means=Means(np.r_[2.0, 0, 6], 0 * M, 0 * M), split=lambda M: (M, M))
        S_w.null_space_first.side_effect = ValueError("asked")
        refuses("asked", reflin.Fisher(threshold="bayes", pool=pool)._step, None, mock.Mock(), S_w)
        (W, *_, found), right = S_w.null_space_first.call_args[0], np.log([0.25, 1, 0.75]) / divisor
        text = "the lead counts the priors of the classes present, and n rows, or 1 for covariances"
        yield text, np.append(W[:, -1], found), [*right, rows]


def _scores(T: _Table) -> Facts:
    X, c = T.X[1:9, :3] / 128 / T.unit, np.r_[np.cos(range(8)), 0]
    lengths, squares = norm(X, axis=1), norm(X[:, None] - X, axis=2) ** 2
    base, gauss = X @ X.T / 2 - 0.125, np.exp(-squares / 2)
    poly = abs(base) ** 3 + 3 * base**2 / 2 * 5 * np.outer(lengths, lengths) / 10
    narrowing = squares**0.5 * (lengths[:, None] + lengths)  # of X to float32
    rbf = gauss + gauss / 2 * (5 * (squares + 64) + narrowing) / 10
    for name, right, design in ("poly", poly, blocks.Blocks), ("rbf", rbf, dense.Dense):
        dtype = np.dtype("float32" if name == "rbf" else "float64")
        Z = kernel.kernelised(design(X.astype(dtype), dtype), Kernel(0.5, -0.125, name, 3), c)
        found = _run(Z.scores_and_sizes, c.astype(dtype))[1]
        yield "a kernel's argument errs by (d + 2) eps times its terms", found, right @ abs(c[:-1])
    w, info = -np.eye(40, dtype=np.float32)[0], np.finfo(np.float32)
    for k, side in (1, 1), (1, -1), (0, 1), (0, -1):
        found = _run(cpu._bound, np.ones(40, np.uint8), k * w, -3.0 * k, -1.0, side) - 4 * k
        right = side * (44 * info.eps * 4 * k + 40 * 256 * info.tiny)
        yield "a quick score errs by (d + 4) eps times its terms, and by underflow", found, right


def _witnesses(T: _Table) -> Facts:
    """Points on a line, of which the first is negative; −e; the rank; and whether that is proof."""
    fine, whole = np.pi * 2.0**-80, EPSILON**0.4 / 3
    for x, weights, rank, right in [
        ([0.1, 0, 0.4, fine], [4, 3, 1, 0], 1, True),
        *(([1, 0, q, 0], [q, q - 1, 1, 0], 1, q == 4096) for q in (4096, 4097)),
        *(([1, 0, 3, 0], [1, 2 / 3, 1 / 3 - k * whole, 0], 1, k < 1) for k in SIDES),
        *(([2.0**-k, 2.0**-k, -1, 0], [1, 1, 0, 0], 1, k == 101) for k in (101, 102)),
        *(([x, 2 * x, -1, 0], [1, 1, 0, 0], 1, False) for x in (2**-101, 2**-110, 0.5)),
        ([0, 0, 0, 1], [1, 2, 0, 0], 1, False),
        *(([2.0**-k, 0, 1, 0], [1, 2, 3, 4], 0, k == 16) for k in (16, 17)),
        *(([fine, 0, 1, 0], [1, 2, 3, k], 1, k > 1) for k in SIDES - 1e-3),
    ]:
        X = T.unit * np.c_[[np.pi * 2**30, *x], np.zeros(5)]
        Y = Samples(dense.Dense(X, X.dtype), np.r_[1.0, -1, 1, 1, 1], np.r_[0.0, 1, 1, 1, 1])
        F = T.classes.factor._replace(rank=rank, norms=np.r_[T.unit, 0])
        found = _run(witness.proves_overlap, Y, F, -T.unit * np.r_[1, weights], T.unit * 0.99)
        text = "ho-kashyap's witness: whole up to 4,096 and exact to 102 bits, or the rank is sure"
        yield text, found, right
    Y, heavy = Y.replace(X=Y.X.holding(0 * X)), np.r_[0, 2.0**34, 2**34, 0, 0]
    found = [_run(witness._cancels_exactly, Y, heavy + k * (Y.t < 0))[0] for k in (0, 1)]
    yield "and its weights sum to at most 2^35, so that no sum is rounded", found, INSIDE


def _limits(T: _Table) -> Facts:
    def steps(S: Any, v: Any) -> int:
        times.configure_mock(side_effect=S.dot, call_count=0)
        solve(v, S.diagonal()).block_until_ready()
        return times.call_count

    times, cg = mock.Mock(), conjugate.conjugate_gradients
    solve = jax.jit(lambda *x: cg(lambda p: jax.pure_callback(times, p, p), *x, False, 1))
    S = T.unit * np.diag([1.0, 4])
    found = [steps(S, T.unit * np.r_[-1, -k * EPSILON ** (2 / 3) * 2 / 3]) for k in SIDES]
    text = "conjugate gradients stop at a residual of eps^(2/3), or after 100 + 20 min(n, d) steps"
    yield text, [*found, steps(np.array([[1.0, 1], [-1, 1]]), np.ones(2))], [1, 2, 120]
    times.side_effect = S.dot
    found = [solve(np.r_[-(2.0**600), 0], np.r_[1.0, x])[0] for x in (1, np.inf)]
    text = "and give no answer only if a column's square overflows"
    yield text, np.nan_to_num(found, nan=1), [-(2.0**600) / T.unit, 1]
    for gap, apart in zip(12 * EPSILON * T.unit * SIDES, [0, 1], strict=True):
        _, (_, turns) = _run(lapack._eigh_jvp, [np.diag([-4 * T.unit, 0, gap])], [np.ones((3, 3))])
        yield "axes share a variance within K eps of the largest", abs(turns[1, 2]) * gap, apart
    first = factor.Units(np.ones(2), 2.0**-40, 1.0), np.r_[2.0, 8], np.r_[0], np.r_[True], np.eye(1)
    for c, k in (2**-17, 0.9), (2**-17, 1.1), (2**-17, -1.1), (2**-18, 0.5):
        found = _run(factor.factor_of, *first, np.c_[0, c + k * 2**-38], np.r_[:2]).B[0, 1] == c
        yield "a column's coefficient within tol of 17 bits is made exact", found, k == 0.9
    b = np.full(400, (18 / T.s.sum()) ** 0.5)
    for order, J in ("batch", 2 + 20 * EPSILON**0.5 * SIDES), ("cyclic", 20 * 2**20 * SIDES):
        found = ~_run(reflin.LeastSquaresDescent(order=order)._is_rising, T.Y, 2, J, b)
        yield "J_s may rise by sqrt(eps) of J_s + |b|^2, or 2^20 for Widrow-Hoff", found, INSIDE
    X = np.tile(np.r_[1, 77, 255, 0] / 255, (1100, 32))
    rows = (1, 1 - 2**-53), (1, 1 - 2**-51), (1, 2), (0, -1)
    found = [choice.has_exact_scatter(np.r_[X[:i], X[:1] * k, X[i + 1 :]]) for i, k in rows]
    yield "pixels over 255 are from 0 to 1, and right to one rounding", found, [1, 0, 0, 0]
    sides = [(10**4, 10**5), (10**5, 10**4), (10**4 + 1, 10**5), (2, 10**4 + 1, True)]
    found = [refuses("too many", factorise.check_side, *shape) for shape in sides]
    found += [wide._must_serve(mock.Mock(X=np.zeros((0, d))), False) for d in (10**4, 10**4 + 1)]
    yield "a factor has at most 10,000 rows", found, [0, 0, 1, 1, 0, 1]


def _claims(facts: Callable[[_Table], Facts], _: Fit) -> Iterator[Claim]:
    holds: dict[str, bool] = {}
    with x64():
        few, many = _Table(5, 2.0**-14, [0.25, 0.5, 0.75]), _Table(320, 2.0**8, [0.5, 3, 1.25])
        for text, found, right in (*facts(few), *facts(many)):
            holds[text] = holds.get(text, True) and np.allclose(found, right, rtol=1e-4, atol=0)
    yield from (Claim("formula", text, holds[text]) for text in holds)


CHECKS = [
    functools.partial(_claims, facts)
    for facts in (_fisher, _factor, _quick_route, _wide, _null_space, _scores, _witnesses, _limits)
]
