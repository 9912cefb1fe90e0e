"""`ridge="loo"`."""

import dataclasses

import numpy as np

from reflin._api import inputs
from reflin._api.rows import Rows
from reflin._api.validation import one_out
from reflin._api.validation.held_out import squared_error
from reflin._methods import LeastSquares

RIDGES = 50


def with_chosen_ridge(method: LeastSquares, data: Rows) -> LeastSquares:
    """That with the least held-out J_s, which is a steadier guide than a count of errors.

    The grid spans the eigenvalues of the scatter, and so follows the scale of X.
    """
    rows = data.weight > 0
    own = inputs.numeric(dataclasses.replace(method, ridge=None), data.weight, data.classes)
    own = own._changed(own._per_row, lambda _, values: values[rows])
    if not rows.all():
        data = data.replace(X=data.X[rows], codes=data.codes[rows], weight=data.weight[rows])
    known = one_out.Leverages(own, data.replace(bias=True), rotated=True)
    values = known.spectrum.values if len(known.spectrum.values) else np.ones(1)
    if not 1e-300 < values.min() <= values.max() < 1e300:
        raise ValueError('X is too large or too small to square in float64, as ridge="loo" must')
    ridges = np.geomspace(values.min() / 100, values.max() * 100, RIDGES)
    scores = one_out.least_squares(own, data, ridges, known).scores
    best = np.argmin(squared_error(own, scores, data))
    return dataclasses.replace(method, ridge=float(ridges[best]))
