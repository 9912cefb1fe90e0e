"""A kernel's feature space. A vector is (c, 0), a coefficient for each row: g = Σ c_i·k(x_i, ·).

No n × n matrix is made. The dual perceptron is the perceptron on one of these designs.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from reflin._core.design import Design, Samples
from reflin._core.kernel import MAX_EXPONENT, Kernel
from reflin._core.numerics import differentiated_as, dot, only_if, root
from reflin._core.rule import Rule
from reflin._designs.blocks import SCATTER_ROWS, Blocks
from reflin._designs.gram import row_products
from reflin._designs.pixels import SHIFT, Pixels
from reflin._runtime.compile import compiled

BLOCK_ROWS, SUPPORT_ROWS = 512, 256  # the sides of the one piece of the kernel matrix in memory


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Kernelised(Design):
    """The reference, which works out a whole row of the kernel matrix for each score."""

    X: Any
    kernel: Kernel
    anchor: Array  # a row that is present

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape[0], self.X.shape[0]

    @property
    def epsilon(self) -> float:  # type: ignore[override]
        return self.X.epsilon

    def row(self, i: Array) -> tuple[Array, Array]:
        """k(x_i, x_j) for every j, and its `sizes`."""
        z = self.X.rows_at(i[None]).x
        measures, lengths = self.X.map(
            lambda block: (self.kernel.measures(block.x, z), _lengths(block.x))
        )
        return self.kernel.of(measures), self.sizes(measures, lengths, _lengths(z))

    def sizes(self, measures: Array, x_lengths: Array, z_lengths: Array) -> Array:
        """|k|, raised so that the bound on a sum of n terms covers the rounding inside each."""
        n, d = self.X.shape
        slack = (d + 2) * x_lengths * z_lengths
        if self.kernel.radial:  # a distance may come from products, and X from wider floats
            slack = (d + 2) * (measures + MAX_EXPONENT / self.kernel.gamma)
            slack += (self.X.dtype != np.float64) * root(measures) * (x_lengths + z_lengths)
        doubt = self.kernel.doubt(measures, self.epsilon * slack)
        return jnp.abs(self.kernel.of(measures)) + doubt / ((n + 2) * self.epsilon)

    def zeros(self) -> Array:
        return jnp.zeros(self.shape[0] + 1, self.X.dtype)

    def combine(self, c: Array) -> Array:
        return jnp.pad(c, (0, 1))

    def add(self, a: Array, i: Array, c: Array) -> Array:
        return a.at[i].add(c)

    def score(self, a: Array, i: Array) -> Array:
        return dot(self.row(i)[0], a[:-1])

    def scores(self, a: Array) -> Array:
        return self.scores_and_sizes(a)[0]

    def scores_and_sizes(self, a: Array) -> tuple[Array, Array]:
        def of_row(i: Array) -> tuple[Array, Array]:
            row, sizes = self.row(i)
            return dot(row, a[:-1]), dot(sizes, jnp.abs(a[:-1]))

        return lax.map(jax.checkpoint(of_row), jnp.arange(self.shape[0]))


class Piece(NamedTuple):
    """Some rows, moved to where their products are most accurate."""

    x: Array
    own: Array  # each row's own term in ‖x − z‖², or in xᵀz
    places: Array
    lengths: Array  # of the rows where they lay


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class KernelBlocks(Kernelised):
    """Scores a block against the support vectors so far, then settles it by its own matrix.

    Tasks under one `vmap` share both. The ρ of a pass has no derivative.
    """

    @property
    def runs_at_once(self) -> int:
        return 32

    def scores_and_sizes(self, a: Array) -> tuple[Array, Array]:
        return differentiated_as(Kernelised.scores_and_sizes, _shared(_scores_and_sizes))(self, a)

    def sweep(self, rule: Rule, Y: Samples, a: Array, order: Any) -> tuple[Array, Array]:
        if order is not None or rule.columns:
            return super().sweep(rule, Y, a, order)
        rho = _shared(_sweep)(*lax.stop_gradient((self, rule, Y.t, Y.weight, a)))
        rho = rho * (rule.increment / lax.stop_gradient(rule.increment))  # type: ignore[operator]
        return a + self.combine(rho * Y.t), rho

    @property
    def is_exact(self) -> bool:
        return isinstance(self.X, Pixels) and self.X.shape[1] <= SCATTER_ROWS

    def piece(self, places: Array) -> Piece:
        x = self.X.rows_at(places).x
        lengths = _lengths(x)
        if self.is_exact:  # and twice as quick, in float32
            own = SHIFT * (x.sum(axis=1) - x.shape[1] * SHIFT / 2)
            x = x - SHIFT
        elif self.kernel.radial:  # an offset would cancel
            x = x - self.X.rows_at(self.anchor[None]).x
        else:
            own = jnp.zeros_like(x[:, 0])
        own = jnp.sum(x**2, axis=1) if self.kernel.radial else own
        return Piece(x.astype(jnp.float32) if self.is_exact else x, own, places, lengths)

    def measures(self, A: Piece, B: Piece) -> Array:
        products = row_products(A.x, B.x).astype(self.X.dtype)
        owns = A.own[:, None] + B.own[None]
        if not self.kernel.radial:
            return owns + products

        def by_differences() -> Array:
            x, z = (self.X.rows_at(piece.places).x for piece in (A, B))
            return lax.map(lambda row: self.kernel.measures(row[None], z), x)

        quick = jnp.maximum(owns - 2 * products, 0)
        return quick if self.is_exact else only_if(self.kernel.cancels(owns), by_differences, quick)

    def blocks(self) -> Array:
        """The rows' places, a block to a line. Those past the end are n."""
        n, size = self.shape[0], self.X.block_size(BLOCK_ROWS)
        return jnp.minimum(jnp.arange(-(-n // size) * size), n).reshape(-1, size)

    def over_support(self, term: Callable, zeros: Any, block: Piece, C: Array, held: Any) -> Any:
        """Σ term(coefficients, their vectors, their measures with the block), a few at a time."""
        (support, count), size = held, self.X.block_size(SUPPORT_ROWS)

        def add(k: Array, totals: Any) -> Any:
            slots = k * size + jnp.arange(size)
            places = support[jnp.minimum(slots, count - 1)]
            c = jnp.where((slots < count)[None], C[:, places], 0)
            piece = self.piece(places)
            return jax.tree.map(jnp.add, totals, term(c, piece, self.measures(piece, block)))

        return lax.fori_loop(0, -(-count // size), add, zeros)


def kernelised(X: Any, kernel: Kernel, weight: Array) -> Kernelised:
    if kernel.gamma is None:
        kernel = dataclasses.replace(kernel, gamma=default_gamma(X, weight, radial=kernel.radial))
    return (KernelBlocks if isinstance(X, Blocks) else Kernelised)(X, kernel, weight.argmax())


@functools.partial(compiled, static_argnames="radial")
def default_gamma(X: Any, weight: Array, radial: bool) -> Array:
    """1 over the features' total variance if radial, or else over the largest square in X."""
    if radial:
        mean = X.weighted_sum(weight) / weight.sum()
        distances = X.map(lambda block: jnp.sum((block.x - mean[None]) ** 2, axis=1))
        size = dot(weight, distances) / weight.sum()
    else:
        size = (weight * X.map(lambda block: jnp.abs(block.x).max(axis=1))).max() ** 2
    return 1 / jnp.where(size > 0, size, 1)


def _shared(function: Callable) -> Callable:
    """function(design, *arguments) takes many tasks at once. This takes one, or their `vmap`."""

    def alone(X: KernelBlocks, *arguments: Any) -> Any:
        return jax.tree.map(lambda x: x[0], function(X, *jax.tree.map(_as_batch, arguments)))

    call = jax.custom_batching.custom_vmap(alone)

    @call.def_vmap
    def together(size: int, batched: list, X: KernelBlocks, *arguments: Any) -> tuple[Any, Any]:
        def spread(is_batched: bool, x: Array) -> Array:
            return x if is_batched else lax.broadcast(x, [size])

        arguments = jax.tree.map(spread, tuple(batched[1:]), arguments)
        if any(jax.tree.leaves(batched[0])):
            results = lax.map(
                lambda x: alone(*x), (jax.tree.map(spread, batched[0], X), *arguments)
            )
        else:
            results = function(X, *arguments)
        return results, jax.tree.map(lambda _: True, results)

    return call


def _lengths(rows: Array) -> Array:
    return root(jnp.sum(rows**2, axis=1))


def _as_batch(x: Any) -> Array:
    return jnp.asarray(x)[None]


def _support(C: Array) -> tuple[Array, Array]:
    """The rows that have a coefficient in any task, and how many there are."""
    used = C.any(axis=0)
    return jnp.flatnonzero(used, size=len(used)), used.sum()


def _scores_and_sizes(X: KernelBlocks, A: Array) -> tuple[Array, Array]:
    n, held = X.shape[0], _support(A)

    def of_block(places: Array) -> tuple[Array, Array]:
        block = X.piece(jnp.minimum(places, n - 1))

        def terms(c: Array, piece: Piece, measures: Array) -> tuple[Array, Array]:
            sizes = X.sizes(measures, piece.lengths[:, None], block.lengths[None])
            return dot(c, X.kernel.of(measures)), dot(jnp.abs(c), sizes)

        zeros = jnp.zeros((len(A), len(places)), A.dtype)
        return X.over_support(terms, (zeros, zeros), block, A, held)

    return jax.tree.map(functools.partial(_by_row, n), lax.map(of_block, X.blocks()))


def _sweep(X: KernelBlocks, rule: Rule, t: Array, weight: Array, A: Array) -> Array:
    """The ρ of each visit. Every argument but X has a line for each task."""
    n = X.shape[0]

    def score(c: Array, _: Piece, measures: Array) -> Array:
        return dot(c, X.kernel.of(measures))

    def visit(carry: tuple, places: Array) -> tuple[tuple, Array]:
        C, (support, count), made = carry
        rows = jnp.minimum(places, n - 1)
        block, signs = X.piece(rows), t[:, rows]
        scores = X.over_support(score, jnp.zeros_like(signs), block, C, (support, count))
        products = X.kernel.of(X.measures(block, block))

        present = jnp.where((places < n)[None], weight[:, rows], 0)
        rho = lax.map(
            lambda task: X.X.settle(*task, products), (rule, scores, signs, present, made)
        )
        new = rho.any(axis=0) & ~C[:, rows].any(axis=0)
        slots = jnp.where(new, count + jnp.cumsum(new) - 1, len(support))
        held = support.at[slots].set(rows, mode="drop"), count + new.sum()
        return (C.at[:, rows].add(rho * signs), held, made + jnp.sum(rho != 0, axis=1)), rho

    start = A, _support(A), np.zeros(len(A), jnp.result_type(int))
    return _by_row(n, lax.scan(visit, start, X.blocks())[1])


def _by_row(n: int, values: Array) -> Array:
    """From (blocks, tasks, rows of a block)."""
    return jnp.moveaxis(values, 1, 0).reshape(values.shape[1], -1)[:, :n]
