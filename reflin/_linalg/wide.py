"""A ridge or a shrinkage on more features than rows, in the n × n form."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from reflin._core.numerics import as_array, dot, epsilon, power_of_two_above, root
from reflin._linalg.centred import Centred
from reflin._linalg.classes import Factored
from reflin._linalg.factor import Units
from reflin._linalg.factorise import MAX_SIDE
from reflin._linalg.row_space import RowSpace, row_space
from reflin._runtime.compile import compiled

# Under a transformation there is no falling back, and only the d × d form serves a shrinkage of 0.
MAX_TRACED_SIDE = 2048


class Ridge(NamedTuple):
    """The protocol `Inverse`: the centred fit, and then a bias that brings `tilt` along."""

    rows: RowSpace
    unit: Array  # of the rows
    roots: Array  # of their weights
    mean: Array
    tilt: Array  # the part of the mean that the centred rows leave open
    share: Array  # of the mean target that the bias takes: 0 for none, and 1 if it is free
    rank: Array

    @property
    def condition(self) -> Array:
        return self.rows.condition

    def solve(self, targets: Array) -> tuple[Array, Array]:
        """(w, w0), and the `_loss`."""
        weight = self.roots**2
        level = jnp.sign(self.share) * dot(weight, targets) / weight.sum()
        w, misfit = self.rows.shortest(self.roots * (targets - level))
        per_unit = 1 / power_of_two_above(jnp.maximum(1, jnp.abs(self.tilt).max()))  # no overflow
        w, w0, tilt = w / self.unit, 0 * level, self.tilt * per_unit
        effect = per_unit + self.share * dot(self.mean, tilt)
        for _ in range(2):  # the weight of a column with a large offset may cancel the first time
            lift = (self.share * (level - dot(self.mean, w)) - w0) / effect
            w, w0 = w + lift * tilt, w0 + lift * per_unit
        return jnp.append(w, w0), self.condition * (1 + self.condition * misfit)


def ridge(A: Centred, ridge: Any, with_bias: Any) -> Ridge | None:
    """None where the d × d form would keep more digits."""
    inverse, trusted = _ridge(A, ridge, as_array(with_bias, bool))
    return inverse if _must_serve(A, trusted) or trusted else None


class Shrunk(NamedTuple):
    """What `Factored` asks of a `Factor`, by Woodbury's identity. In its units the ridge is I."""

    rows: RowSpace
    per_unit: Array  # 0 for a constant column that has no ridge: those span the null space
    lengths: Array
    units: Units

    @property
    def rank(self) -> Array:
        return jnp.sum(self.per_unit > 0)

    @property
    def condition(self) -> Array:
        return jnp.maximum(self.rows.condition, (self.lengths * self.per_unit).max())

    def split(self, v: Array) -> tuple[Array, Array]:
        y = v * self.per_unit
        solved = y - self.rows.shortest(dot(self.rows.Z, y))[0]
        return solved * self.per_unit, self.null_vector(v)

    def unexplained(self, v: Array) -> tuple[Array, Array]:
        return self.null_vector(v), self.units.tolerance * jnp.abs(v)

    def null_vector(self, z: Array) -> Array:
        return jnp.where(self.per_unit == 0, z, 0)

    def loss(self, w: Array, size: Array) -> Array:
        largest = jnp.abs(w * self.lengths[None]).max()
        size *= self.rows.condition * (self.lengths * self.per_unit).max() ** 2
        return jax.lax.stop_gradient(jnp.where(largest > 0, size / largest, 0))


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class WideScatter(Centred):
    def factorised(self) -> Factored:
        traced = isinstance(self.weight, jax.core.Tracer)
        if self.ridge_root is None or (traced and self.X.shape[1] <= MAX_TRACED_SIDE):
            return super().factorised()
        factor, trusted, has_ridge = _shrunk(self)
        if not traced and not (has_ridge and (trusted or _must_serve(self, trusted))):
            return super().factorised()
        return Factored(self.means, factor, self.shrinkage)


def _must_serve(A: Centred, trusted: Array) -> bool:
    return isinstance(trusted, jax.core.Tracer) or A.X.shape[1] > MAX_SIDE


def _idle(A: Centred, centred: bool) -> Array:
    """The projection onto the mixtures of rows that are 0: absent rows, and each class's sum."""
    counts = A.means.counts[A.groups]
    shares = root(A.weight / jnp.where(A.weight > 0, counts, 1)) * centred
    same = A.groups[:, None] == A.groups[None]
    return jnp.where(same, jnp.outer(shares, shares), 0) + jnp.diag(1.0 * (A.weight == 0))


def _is_trusted(rows: RowSpace) -> Array:
    return rows.condition <= epsilon(rows.Z) ** -0.25


@compiled
def _ridge(A: Centred, ridge: Array, with_bias: Array) -> tuple[Ridge, Array]:
    roots, mean, one = root(A.weight), A.means.overall, A.X.one
    Z = A.deviations(A.X, A.groups) * roots[:, None]
    unit = power_of_two_above(jnp.maximum(jnp.abs(Z).max(), root(ridge)))
    Z, scaled_ridge = Z / unit, ridge * (1 / unit) * (1 / unit)  # unit² may be out of range
    rows = row_space(Z, scaled_ridge, _idle(A, one), A.units.tolerance)
    share = one / (1 + with_bias * ridge / A.units.total_weight)
    tilt = with_bias * (mean - rows.shortest(dot(Z, mean))[0])
    rank = jnp.where(ridge > 0, A.X.features, rows.rank) + one
    return Ridge(rows, unit, roots, mean, tilt, share, rank), _is_trusted(rows)


@compiled
def _shrunk(A: Centred) -> tuple[Shrunk, Array, Array]:
    diagonal, rows = A.ridge_diagonal, A.rows(A.X, A.groups, A.weight)
    squares = jnp.sum(rows**2, axis=0)
    has_ridge = jnp.all((diagonal > 0) | (squares == 0))
    inverse = jnp.where(diagonal > 0, 1 / jnp.where(diagonal > 0, diagonal, 1), 0)
    space = row_space(rows * inverse[None], 1.0, _idle(A, True), A.units.tolerance)
    per_unit = jnp.where(has_ridge, inverse / A.units.scale, jnp.nan)
    factor = Shrunk(space, per_unit, root(squares + diagonal**2) * A.units.scale, A.units)
    return factor, _is_trusted(space), has_ridge
