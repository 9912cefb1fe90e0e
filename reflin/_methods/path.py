"""The path that a perceptron's weights take, and which point of it is the answer."""

from typing import Literal, NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from reflin import criteria
from reflin._methods.base import Method
from reflin._samples import Samples
from reflin._state import State

Keep = Literal["last", "best", "average"]


class Path(NamedTuple):
    """The weights are unit·position.

    From a zero start the rate only scales the path. Counting in units of the rate keeps integer
    data in integers, so a rate of 0.1 cannot round a tie away.
    """

    position: Array
    unit: Array
    best: Array  # the position with the fewest mistakes: the pocket
    total: Array  # of the positions so far, for their average
    visits: Array

    @classmethod
    def starting_at(cls, a: Array, rate: Array) -> Self:
        unit = jnp.where(jnp.all(a == 0), rate, 1)
        return cls(a / unit, unit, a / unit, jnp.zeros_like(a), jnp.zeros_like(unit))


class PerceptronFamily(Method):
    rate: Array
    keep: Keep

    def _init(self, state: State, data: Samples, prepared: object) -> State:
        if state._carried is not None:
            return state
        return state._replace(_carried=Path.starting_at(state.a, self.rate))

    def _criterion(self, state: State, data: Samples) -> Array:
        return data.sum(lambda block: criteria.perceptron(state.a, block.Y))

    def _after_pass(
        self,
        state: State,
        data: Samples,
        position: Array,
        amounts: Array,
        order: Array | None = None,
        visited: Array | None = None,
    ) -> State:
        """Move to the end of a pass that corrected its k-th sample by amounts[k]."""
        total = visits = None
        if self.keep == "average":
            order = jnp.arange(len(amounts)) if order is None else order
            visited = data.present[order] & (True if visited is None else visited)
            # A correction stays in the weights for its own visit and every later one.
            remaining = jnp.cumsum(visited[::-1].astype(amounts.dtype))[::-1]
            lasting = jnp.zeros_like(amounts).at[order].set(amounts * remaining)
            visits = remaining[0]
            total = visits * state._carried.position + data.combination(lasting)
        return self._move(state, data, position, jnp.sum(amounts != 0), total, visits)

    def _move(
        self,
        state: State,
        data: Samples,
        position: Array,
        updates: Array,
        total: Array | None,
        visits: Array | int | None,
    ) -> State:
        path = state._carried._replace(position=position)
        a = path.unit * position
        if self.keep == "average":
            path = path._replace(total=path.total + total, visits=path.visits + visits)
            a = path.unit * path.total / path.visits
        if self.keep == "best":
            mistakes = data.count(data.margins(position) <= 0)
            worse = (state.steps > 0) & (mistakes > data.count(data.margins(path.best) <= 0))
            path = path._replace(best=jnp.where(worse, path.best, position))
            a = jnp.where(jnp.isfinite(position).all(), path.unit * path.best, jnp.nan)
        return state._replace(a=a, updates=state.updates + updates, _carried=path)
