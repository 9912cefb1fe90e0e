"""k folds from one reading of the rows: each is fitted on the merged summaries of the others."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from reflin._api.host import fit_rows
from reflin._api.rows import Rows
from reflin._api.run import Runner
from reflin._api.summaries import rows_of, summary_of
from reflin._api.validation.held_out import HeldOut, against_rest, with_priors
from reflin._api.validation.spectrum import Spectrum, blocks
from reflin._linalg.summary import joined
from reflin._methods import Fisher, LeastSquares
from reflin._runtime.compile import compiled

_joined = compiled(joined)


def by_summaries(methods: list, amounts: Any, data: Rows, folds: list, done: Callable) -> HeldOut:
    """The methods differ only in their `amounts` of ridge or shrinkage."""
    method, found, d = methods[0], HeldOut(len(methods), data), data.X.shape[1]
    size, positive = max(map(len, folds)), np.flatnonzero(amounts)
    parts = [summary_of(data.placed(rows, size)) for rows in folds]
    for f, rows in enumerate(folds):
        others = jax.tree.map(lambda *x: np.stack(x), *parts[:f], *parts[f + 1 :])
        summary = jax.device_get(_joined(others))
        if not summary.means.counts.all():
            continue
        training = rows_of(summary, d)
        for i in np.flatnonzero(amounts == 0):
            model = fit_rows(methods[i], training, np.arange(data.classes), Runner())
            found.take(i, rows, model, data.X)
        if len(positive):
            within = isinstance(method, Fisher)
            spectrum = Spectrum(training.placed(), within, rotated=True)
            path = _fisher if within else _least_squares
            W, w0, scale = path(method, spectrum, amounts[positive])
            for part in blocks(len(rows), d + w0.size):
                own = np.ix_(positive, rows[part])
                found.scores[own] = (data.X[rows[part]] - spectrum.centre) @ W + w0[:, None]
                found.odds_scale[own] = scale
        typical = np.median(np.abs(found.scores[:, rows]).max(axis=2), axis=1, keepdims=True)
        found.settle(np.s_[:, rows], typical)
        done((f + 1) / len(folds))
    return found


@np.errstate(divide="ignore", invalid="ignore")
def _fisher(method: Fisher, spectrum: Spectrum, gammas: np.ndarray) -> tuple:
    """For each γ, W (d × K) and w0 about the overall mean; and the odds scale."""
    M, values, counts = spectrum.from_overall, spectrum.values, spectrum.means.counts
    (Z, null), ridges = spectrum.split(M), gammas * values.sum() / M.shape[1]
    shrunk = (1 - gammas[:, None]) * values + ridges[:, None]
    W = np.array([spectrum.weights(Z * values / x) for x in shrunk]) + null / ridges[:, None, None]
    w0, scale = with_priors(method, -np.sum(W * M, axis=2) / 2, counts)
    W = W - W[:, :1] if len(counts) == 2 else W
    return W.transpose(0, 2, 1), w0 if W.any() else w0 * np.nan, scale


def _least_squares(method: LeastSquares, spectrum: Spectrum, ridges: np.ndarray) -> tuple:
    counts, values, centre = spectrum.means.counts, spectrum.values, spectrum.centre
    T = counts[:, None] * against_rest(np.eye(len(counts)), counts, method)
    Z, null = spectrum.split(np.vstack([T.T @ spectrum.from_overall, centre]))
    n, W, w0 = counts.sum(), [], []
    for ridge in ridges:
        solved = spectrum.weights(Z * values / (values + ridge))
        w, level = solved[:-1], T.sum(axis=0) / n
        if method._counts_bias(ridge):  # by Sherman and Morrison
            lift = ridge * solved[-1] + null[-1]
            bias = (level - w @ centre) / (1 + ridge / n + lift @ centre)
            w, level = w + np.outer(bias, lift), level - ridge / n * bias
        W.append(w.T)
        w0.append(level)
    return np.array(W), np.array(w0), 1
