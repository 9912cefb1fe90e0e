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

from reflin._core.design import Design, Rule, Samples
from reflin._core.kernel import Kernel
from reflin._core.numerics import differentiated_as, dot
from reflin._designs.blocks import SCATTER_ROWS, Blocks
from reflin._designs.compile import compiled
from reflin._designs.gram import row_products
from reflin._designs.pixels import SHIFT, Pixels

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

    def map(self, function: Callable) -> Any:
        return self.X.map(function)

    def row(self, i: Array) -> Array:
        z = self.X.rows_at(i[None]).x

        def measures(block: Any) -> Array:
            return jnp.sum((block.x - z) ** 2 if self.kernel.radial else block.x * z, axis=1)

        return self.kernel.of(self.X.map(measures))

    def zeros(self) -> Array:
        return jnp.zeros(self.shape[0] + 1, self.X.dtype)

    def combine(self, c: Array) -> Array:
        return jnp.pad(c, (0, 1))

    def add(self, a: Array, i: Array, c: Array) -> Array:
        return a.at[i].add(c)

    def score(self, a: Array, i: Array) -> Array:
        return dot(self.row(i), a[:-1])

    def scores(self, a: Array) -> Array:
        return self.scores_and_sizes(a)[0]

    def scores_and_sizes(self, a: Array) -> tuple[Array, Array]:
        def of_row(i: Array) -> tuple[Array, Array]:
            row = self.row(i)
            return dot(row, a[:-1]), dot(jnp.abs(row), jnp.abs(a[:-1]))

        return lax.map(jax.checkpoint(of_row), jnp.arange(self.shape[0]))


class Piece(NamedTuple):
    """Some rows, moved to where their products are most accurate."""

    x: Array
    own: Array  # each row's own term in ‖x − z‖², or in xᵀz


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

    def piece(self, places: Array) -> Piece:
        x = self.X.rows_at(places).x
        exact = isinstance(self.X, Pixels) and self.X.shape[1] <= SCATTER_ROWS
        if exact:  # and twice as quick, in float32
            own = SHIFT * (x.sum(axis=1) - x.shape[1] * SHIFT / 2)
            x = x - SHIFT
        elif self.kernel.radial:  # an offset would cancel
            x = x - self.X.rows_at(self.anchor[None]).x
        else:
            own = jnp.zeros_like(x[:, 0])
        own = jnp.sum(x**2, axis=1) if self.kernel.radial else own
        return Piece(x.astype(jnp.float32) if exact else x, own)

    def between(self, A: Piece, B: Piece) -> Array:
        products = row_products(A.x, B.x).astype(self.X.dtype)
        owns = A.own[:, None] + B.own[None]
        radial = self.kernel.radial
        return self.kernel.of(jnp.maximum(owns - 2 * products, 0) if radial else owns + products)

    def blocks(self) -> Array:
        """The rows' places, a block to a line. Those past the end are n."""
        n, size = self.shape[0], self.X.block_size(BLOCK_ROWS)
        return jnp.minimum(jnp.arange(-(-n // size) * size), n).reshape(-1, size)

    def over_support(self, term: Callable, zeros: Any, block: Piece, C: Array, held: Any) -> Any:
        """Σ term(coefficients, their kernel values with the block), a few vectors at a time."""
        (support, count), size = held, self.X.block_size(SUPPORT_ROWS)

        def add(k: Array, totals: Any) -> Any:
            slots = k * size + jnp.arange(size)
            places = support[jnp.minimum(slots, count - 1)]
            c = jnp.where((slots < count)[None], C[:, places], 0)
            return jax.tree.map(jnp.add, totals, term(c, self.between(self.piece(places), block)))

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


def _as_batch(x: Any) -> Array:
    return jnp.asarray(x)[None]


def _support(C: Array) -> tuple[Array, Array]:
    """The rows that have a coefficient in any task, and how many there are."""
    used = C.any(axis=0)
    return jnp.flatnonzero(used, size=len(used)), used.sum()


def _scores_and_sizes(X: KernelBlocks, A: Array) -> tuple[Array, Array]:
    n, held = X.shape[0], _support(A)

    def of_block(places: Array) -> tuple[Array, Array]:
        zeros, block = (
            jnp.zeros((len(A), len(places)), A.dtype),
            X.piece(jnp.minimum(places, n - 1)),
        )
        return X.over_support(
            lambda c, k: (dot(c, k), dot(jnp.abs(c), jnp.abs(k))), (zeros, zeros), block, A, held
        )

    return jax.tree.map(functools.partial(_by_row, n), lax.map(of_block, X.blocks()))


def _sweep(X: KernelBlocks, rule: Rule, t: Array, weight: Array, A: Array) -> Array:
    """The ρ of each visit. Every argument but X has a line for each task."""
    n = X.shape[0]

    def visit(carry: tuple, places: Array) -> tuple[tuple, Array]:
        C, (support, count), made = carry
        rows = jnp.minimum(places, n - 1)
        block, signs = X.piece(rows), t[:, rows]
        scores = X.over_support(dot, jnp.zeros_like(signs), block, C, (support, count))
        products = X.between(block, block)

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
