"""Leave-one-out in closed form: without one row, the scatter changes by a matrix of rank 1.

With h the leverage of a row, 1 − h is its slack. A row with none is alone in some direction, and
without it the rank falls. Rows that rounding leaves in doubt stay pending, to be fitted anew.
"""

from typing import Any

import numpy as np

from reflin._api.rows import Rows
from reflin._api.validation import held_out
from reflin._api.validation.held_out import ROUNDING, HeldOut
from reflin._api.validation.spectrum import Spectrum, blocks
from reflin._methods import Fisher, LeastSquares

CLEAR = 1e-6  # what is larger, against the terms that made it, is surely not rounding


class Leverages:
    """Z has the rows in the spectrum's coordinates. The slack of a row that is alone is just 0."""

    def __init__(self, method: Fisher | LeastSquares, data: Rows, rotated: bool) -> None:
        n, weight, within = len(data.codes), data.weight, isinstance(method, Fisher)
        spectrum = Spectrum(data.suited(method).placed(), within, rotated)
        groups = data.codes * within
        Z, shares = spectrum.rows(data.X, groups), 1 / spectrum.means.counts[groups]
        slack = 1 - weight * (shares + np.einsum("ij,ij->i", Z, Z))
        # 1 − h cancels. The rest of the hat matrix's column, of length √(h·(1 − h)), does not.
        suspects = np.flatnonzero(slack < np.clip(1e9 * spectrum.error, 1e-4, 0.5))
        with spectrum.threads():
            for own in (suspects[part] for part in blocks(len(suspects), n // 8)):
                hat = Z[own] @ Z.T + shares[own, None] * (groups[own, None] == groups[None])
                hat[np.arange(len(own)), own] = 0
                slack[own] = weight[own] * (hat**2 @ weight) / (1 - slack[own])
        self.spectrum, self.Z, self.slack = spectrum, Z, np.where(slack < ROUNDING**2, 0, slack)
        self._special = np.bincount(data.codes)[data.codes] == 1  # without it, its class is gone
        if len(suspects) and data.X.itemsize > 1:
            self._special[_spikes(data.X)] = True

    def in_doubt(self, rows: Any, slack: np.ndarray) -> np.ndarray:
        """Whether no formula serves, or this slack, with any ridge's, is too small to divide by."""
        least = max(CLEAR, 1e7 * self.spectrum.error) ** 2
        return self._special[rows] | ((self.slack[rows] > 0) & (slack < least))


def least_squares(method: LeastSquares, data: Rows, ridges: Any, known: Leverages) -> HeldOut:
    """A row's residual without it is its residual with it, over its slack.

    A ridge λ adds λ·E to the one and λ·Q to the other. For a row that is alone these are all that
    there is, so at λ = 0 their ratio gives the solution of least norm.
    """
    spectrum, Z, slack, weight, K = known.spectrum, known.Z, known.slack, data.weight, data.classes
    n, b, found = weight.sum(), held_out.sizes_of_targets(method), HeldOut(len(ridges), data)
    members = data.codes[:, None] == np.arange(K)[None]
    T, counts = members * b, weight @ members - weight[:, None] * members
    with spectrum.threads(), np.errstate(all="ignore"):
        level, damping = weight @ T / n, 1 / (spectrum.values + ridges[:, None])
        c = (weight[:, None] * (T - level)).T @ Z
        damped = (damping[:, None] * c[None]).reshape(len(ridges) * K, Z.shape[1])

        # A penalty on the bias is one more row: x = 0, with the target 0 and the weight λ.
        zero = -np.stack([spectrum.centre, spectrum.means.origins[0]])
        (origin, _), (_, null) = spectrum.split(zero)
        kept = origin * spectrum.values * damping
        stiffness = data.bias + ridges * (1 / n + kept @ origin) + null @ null
        pull = np.logical_or(method._counts_bias(ridges), not data.bias) / stiffness
        at_origin = level + kept @ c.T

        for part in blocks(len(Z), Z.shape[1] + len(damped)):
            z, alone = Z[part], slack[part] == 0
            residuals = np.where(alone[:, None], 0, T[part] - level - z @ c.T)
            E, Q = np.zeros((len(ridges), len(z), K)), np.zeros((len(ridges), len(z)))
            if ridges.any():
                E = (damped @ z.T).reshape(len(ridges), K, -1).transpose(0, 2, 1)
                Q = damping @ (z**2).T
            elif alone.any():
                inverted = spectrum.inverted(z[alone])
                E[:, alone], Q[:, alone] = inverted @ c.T, np.sum(inverted * z[alone], axis=1)
            if pull.any():
                reach = 1 / n + kept @ z.T
                E = E + (pull[:, None] * reach)[..., None] * at_origin[:, None]
                Q = Q + pull[:, None] * reach**2
            amount = np.where((ridges[:, None] == 0) & alone, 1, ridges[:, None])
            ridged = slack[part] + amount * weight[part] * Q
            missed = (residuals + amount[..., None] * E) / ridged[..., None]
            found.scores[:, part] = held_out.against_rest(T[part] - missed, counts[part], method)
            found.settle(np.s_[:, part], np.max(b), known.in_doubt(part, ridged))
    return found


def fisher(method: Fisher, data: Rows, gammas: np.ndarray, known: Leverages) -> HeldOut:
    """Each score is half the squared distance to the overall mean, less that to the class's."""
    spectrum, found, sizes = known.spectrum, HeldOut(len(gammas), data), known.spectrum.means.counts
    # From the first mean, since equal parts are then exactly so. The last is the overall mean.
    M, N = (np.vstack([x, sizes @ x / sizes.sum()]) for x in spectrum.split(spectrum.from_first))
    members = [np.flatnonzero(data.codes == k) for k in range(data.classes)]
    with spectrum.threads(), np.errstate(all="ignore"):
        for rows in (x[part] for x in members for part in blocks(len(x), sum(M.shape))):
            row = _Rows(data, known, rows, M, N)
            for i, gamma in enumerate(gammas):
                certain = unsure = np.zeros(len(rows), bool)
                if gamma:
                    squares, slack = _shrunk_distances(row, spectrum.values, gamma, data.X.shape[1])
                else:
                    squares, certain, unsure = _distances(row, spectrum, method.pseudo_inverse)
                    slack = row.slack
                halfway, size = (squares[:, -1:] - squares[:, :-1]) / 2, np.abs(squares).max(axis=1)
                scores, scale = held_out.with_priors(method, halfway, row.counts)
                found.scores[i, rows] = np.where(certain[:, None], halfway - halfway[:, :1], scores)
                found.odds_scale[i, rows] = np.where(certain, np.inf, scale)
                unsure = unsure | known.in_doubt(rows, slack[:, 0]) | (certain & (data.classes > 2))
                directionless = np.ptp(halfway, axis=1) <= ROUNDING * size
                found.settle((i, rows), size, unsure | directionless)
    return found


class _Rows:
    """Rows of one class k, each as the fit without it sees it.

    Without the row x = m_k + e, of weight s, x lies at αe from its class's mean and S_w loses
    sα·eeᵀ, where α = n_k/(n_k − s). Then x − m_j is along_j·e + across_j·gaps_j. M and N are the
    means' coordinates, and their parts in the null space.
    """

    def __init__(self, data: Rows, known: Leverages, rows: np.ndarray, M: Any, N: Any) -> None:
        k, weight, sizes = data.codes[rows[0]], data.weight[rows, None], known.spectrum.means.counts
        is_own = np.arange(data.classes) == k
        self.k, self.e, self.counts = k, known.Z[rows], sizes - weight * is_own
        alpha, overall = sizes[k] / (sizes[k] - weight), sizes.sum() / (sizes.sum() - weight)
        self.lost, self.slack = weight * alpha, known.slack[rows, None] * alpha  # 1 − lost·‖e‖²
        self.along = np.hstack([np.where(is_own, alpha, 1), overall])
        self.across = np.hstack([np.ones_like(self.counts), overall])
        self.gaps, self.null_gaps = M[k] - M, np.sum((N[k] - N) ** 2, axis=1)

    def distances(self, metric: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """The product of x − m_j with itself and with e, in a diagonal metric."""
        weighted = self.e if metric is None else self.e * metric
        metric = np.ones(self.e.shape[1]) if metric is None else metric
        ee = np.einsum("ij,ij->i", weighted, self.e)[:, None]
        cross = self.across * (weighted @ self.gaps.T)
        gaps = self.across**2 * (metric @ (self.gaps**2).T)
        return self.along * (self.along * ee + 2 * cross) + gaps, self.along * ee + cross


def _shrunk_distances(row: _Rows, values: np.ndarray, gamma: float, d: int) -> tuple:
    """By Sherman and Morrison. The trace falls too, so each row has its own ridge."""
    squares = row.e**2
    trace = values.sum() - row.lost * (squares @ values)[:, None]
    ridge = np.where(trace > CLEAR * values.sum(), gamma * trace / d, np.nan)
    inverse = 1 / ((1 - gamma) * values + ridge)
    plain, on_e = row.distances(values * inverse)
    slack = row.slack + row.lost * ridge * np.einsum("ij,ij->i", squares, inverse)[:, None]
    null = row.across**2 * row.null_gaps / ridge
    return plain + (1 - gamma) * row.lost * on_e**2 / slack + null, slack


def _distances(row: _Rows, spectrum: Spectrum, pseudo_inverse: bool) -> tuple:
    """The squared distances; whether they are those in the null space; whether that is in doubt.

    Without a row that is alone, u = S_w⁺e joins the null space, and S_w⁺ is projected off it.
    """
    plain, on_e = row.distances()
    squares, null = plain + row.lost * on_e**2 / row.slack, row.across**2 * row.null_gaps
    certain, unsure = np.full(len(plain), row.null_gaps.any()), np.zeros(len(plain), bool)
    if (alone := row.slack[:, 0] == 0).any():
        e, u = row.e[alone], spectrum.inverted(row.e[alone])
        uu, level = np.sum(u * e, axis=1, keepdims=True), on_e[alone, row.k, None]
        apart = on_e[alone] - level  # the means' new null parts, from this class's
        size = np.linalg.norm(e, axis=1, keepdims=True) * np.sqrt(plain[alone])
        apart[np.abs(apart) <= ROUNDING * size] = 0
        unsure[alone] = np.any((apart != 0) & (np.abs(apart) < CLEAR * size), axis=1)
        certain[alone] |= apart.any(axis=1)
        excess = apart * (apart + 2 * level) / uu
        null[alone] += excess
        on_u = row.along[alone] + row.across[alone] * (u @ row.gaps.T) / uu
        tilt = np.sum(u**2, axis=1, keepdims=True) / uu
        squares[alone] = plain[alone] - 2 * (level + apart) * on_u + excess * tilt
    certain &= not pseudo_inverse
    return np.where(certain[:, None], null, squares), certain, unsure


def _spikes(X: np.ndarray) -> np.ndarray:
    """Rows with an entry so far out that, beside it, the rest of its column looks constant."""
    low, high = X.min(axis=0).astype(float), X.max(axis=0).astype(float)
    near, spikes = CLEAR * (high - low), []
    for far, end in ((low + near < X, low), (high - near > X, high)):
        lone = np.flatnonzero(far.sum(axis=0) == 1)
        varies = np.sum(X[:, lone] != end[lone], axis=0) > 1
        spikes.append(far[:, lone[varies]].argmax(axis=0))
    return np.concatenate(spikes)
