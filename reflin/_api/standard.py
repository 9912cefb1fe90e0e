"""`standardise=True`: the fit sees (x − centre)/scale, and the model takes x."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from reflin._api.inputs import is_sparse
from reflin._core.state import Cuts, Projection, State, Trace


class Standard(NamedTuple):
    centre: np.ndarray
    scale: np.ndarray

    def applied(self, X: Any) -> Any:
        if not is_sparse(X) or self.centre.any():
            return ((X.toarray() if is_sparse(X) else X) - self.centre) / self.scale
        return type(X)((X.data / self.scale[X.indices], X.indices, X.indptr), X.shape)

    def vector(self, a: np.ndarray) -> np.ndarray:
        """The (w, w0) that scores standardised rows as `a` scores raw ones."""
        w = a[..., :-1]
        return np.concatenate([w * self.scale, (a[..., -1] + w @ self.centre)[..., None]], -1)

    def undone(self, state: State, two_classes: bool) -> State:
        """A result that scores raw rows."""
        w, trace, view = state.weights / self.scale, state.trace, state._projection
        if trace:
            path = trace.weights / self.scale
            trace = Trace(path, trace.bias - path @ self.centre, *trace[2:])
        view = view and self._view(view, w @ self.centre, two_classes)
        a: Any = np.append(w, state.bias - w @ self.centre)
        return dataclasses.replace(state, a=a, trace=trace, _projection=view)

    def _view(self, view: Any, shift: Any, two_classes: bool) -> Projection:
        """For two classes the projection is wᵀx, whatever the origin."""
        return view._replace(
            centre=view.centre if two_classes else self.centre + self.scale * view.centre,
            directions=view.directions / self.scale[:, None],
            moments=view.moments._replace(means=self.centre + self.scale * view.moments.means),
            cuts=view.cuts and Cuts(view.cuts.at + shift, view.cuts.accuracy),
        )


def standard_of(X: Any, weight: np.ndarray, bias: bool) -> Standard:
    """Each column's mean and standard deviation, or 1 if it is constant.

    Subtracting the mean would fill a sparse matrix, or bring in a bias; there it is left in.
    """
    X, shares = X[weight > 0].astype(float, copy=False), weight[weight > 0] / weight.sum()
    low, high = (x.toarray().ravel() if is_sparse(x) else x for x in (X.min(0), X.max(0)))
    varies = high / 2 - low / 2 > 8 * np.finfo(float).eps * np.abs(high)  # by more than rounding
    unit = np.where(varies, high / 2 - low / 2, 1)  # so that no square overflows
    if is_sparse(X):
        X = Standard(0 * unit, unit).applied(X)
        mean, filled = shares @ X, shares @ (X != 0)
        X.data = np.where(X.data != 0, X.data - mean[X.indices], 0) ** 2
        variance, centre = shares @ X + np.maximum(1 - filled, 0) * mean**2, 0 * mean
    else:
        first = X[0].copy()
        X = (X - first) / unit
        mean = shares @ X
        variance, centre = shares @ (X - mean) ** 2, (first + unit * mean) * bias
    return Standard(centre, np.where(varies, unit * np.sqrt(variance), 1))
