"""One run of `fit`. It sees some of the rows, padded; its states outside have all, unpadded."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from reflin._api.states import PER_ROW, at_rest
from reflin._core.design import Samples
from reflin._core.method import Method
from reflin._core.state import State

Change = Callable[[np.ndarray], np.ndarray]  # along the last axis


class Task(NamedTuple):
    method: Method
    Y: Samples
    start: State | None
    rows: np.ndarray  # those of the caller's that come first in Y
    n: int  # how many the caller has
    prepared: Any = None

    def after_preparing(self, Y: Samples) -> "Task":
        return self._replace(prepared=self.method._prepare(Y))

    def first_state(self) -> State:
        n, d, dtype = len(self.Y.t), self.Y.X.shape[1], self.Y.t.dtype
        if self.start is None:
            return at_rest(np.zeros((self.Y.classes, d + 1) if self.Y.classes else d + 1, dtype))

        def of_rows(values: np.ndarray) -> np.ndarray:
            return np.pad(values[self.rows], (0, n - len(self.rows)))

        of_weights = of_rows if self.method._kernel else lambda w: np.pad(w, (0, d - len(w)))
        state = resized(self.start, of_rows, of_weights)
        return jax.tree.map(lambda x: x.astype(dtype) if x.dtype.kind == "f" else x, state)

    def result(self, state: State) -> State:
        d, view = int(self.Y.X.features), state._projection

        def of_rows(values: np.ndarray) -> np.ndarray:
            return scattered(values, self.rows, self.n)

        if view:
            moments = view.moments._replace(means=view.moments.means[:, :d])
            view = view._replace(centre=view.centre[:d], directions=view.directions[:d, :d])
            state = state._replace(_projection=view._replace(moments=moments))
        state = resized(state, of_rows, of_rows if self.method._kernel else lambda w: w[..., :d])
        return state._replace(_working=None)


def scattered(values: np.ndarray, places: np.ndarray, n: int) -> np.ndarray:
    """n zeros, with the first of the values in these places."""
    whole = np.zeros((*values.shape[:-1], n), values.dtype)
    whole[..., places] = values[..., : len(places)]
    return whole


def resized(state: State, of_rows: Change, of_weights: Change) -> State:
    """With every array changed that has an entry for each row, or for each weight."""
    state = with_vectors(
        lambda a: np.concatenate([of_weights(a[..., :-1]), a[..., -1:]], -1), state
    )
    trace = state.trace and state.trace._replace(weights=of_weights(state.trace.weights))
    per_row = jax.tree.map(of_rows, {name: getattr(state, name) for name in PER_ROW})
    return state._replace(trace=trace, **per_row)


def with_vectors(change: Callable[..., np.ndarray], *states: State) -> State:
    """The first state, with change(*theirs) for `a` and for each vector of its path."""
    paths = [state._path for state in states]
    path = jax.tree.map(lambda *x: change(*x) if x[0].ndim else x[0], *paths)
    return states[0]._replace(a=change(*(state.a for state in states)), _path=path)
