"""Leave-one-out in closed form: without one row, the scatter changes by a matrix of rank 1.

With h the leverage of a row, 1 − h is its slack. A row with none is alone in some direction, and
without it the rank falls. Rows that rounding leaves in doubt stay pending, to be fitted anew.
"""

from typing import NamedTuple

import numpy as np

from reflin._api import tasks
from reflin._api.validation.held_out import (
    HeldOut,
    against_rest,
    blank,
    samples,
    sizes_of_targets,
    with_priors,
)
from reflin._api.validation.spectrum import Spectrum, blocks
from reflin._methods import Fisher, LeastSquares

ROUNDING = 1e-10  # what is smaller, against the terms that made it, is 0
CLEAR = 1e-6  # and what is larger is surely not


class Leverages(NamedTuple):
    spectrum: Spectrum
    Z: np.ndarray  # the rows in its coordinates
    slack: np.ndarray  # exactly 0 for a row that is alone
    doubtful: np.ndarray


def leverages(method: Fisher | LeastSquares, data: tasks.Rows, rotated: bool) -> Leverages:
    n, weight, within = len(data.codes), data.weight, isinstance(method, Fisher)
    spectrum = Spectrum(samples(method, data, np.arange(n), n), within, rotated)
    groups = data.codes * within
    Z, shares = spectrum.rows(data.X, groups), 1 / spectrum.means.counts[groups]
    slack = 1 - weight * (shares + np.einsum("ij,ij->i", Z, Z))
    # 1 − h cancels. The rest of the hat matrix's column has the length √(h·(1 − h)), and does not.
    suspects = np.flatnonzero(slack < np.clip(1e9 * spectrum.error, 1e-4, 0.5))
    for part in blocks(len(suspects), n // 8):
        own = suspects[part]
        hat = Z[own] @ Z.T + shares[own, None] * (groups[own, None] == groups[None])
        hat[np.arange(len(own)), own] = 0
        slack[own] = weight[own] * (hat**2 @ weight) / (1 - slack[own])
    slack[slack < ROUNDING**2] = 0
    doubtful = (slack > 0) & (np.sqrt(slack) < max(CLEAR, 1e7 * spectrum.error))
    if len(suspects):
        doubtful[_spikes(data.X)] = True
    lonely = np.bincount(data.codes)[data.codes] == 1  # without it, its class is gone
    return Leverages(spectrum, Z, slack, doubtful | lonely)


@np.errstate(divide="ignore", invalid="ignore")
def least_squares(
    method: LeastSquares, data: tasks.Rows, ridges: np.ndarray, known: Leverages, bias: bool = True
) -> HeldOut:
    """A row's residual without it is its residual with it, over its slack.

    A ridge λ adds λ·E to the one and λ·Q to the other. For a row that is alone these are all that
    there is, so at λ = 0 their ratio gives the solution of least norm.
    """
    (spectrum, Z, slack, doubtful), weight, K = known, data.weight, data.classes
    n, b = weight.sum(), sizes_of_targets(method)
    members = data.codes[:, None] == np.arange(K)[None]
    T, counts = members * b, weight @ members - weight[:, None] * members
    level = weight @ T / n
    c = (weight[:, None] * (T - level)).T @ Z
    residuals = np.where(slack[:, None] == 0, 0, T - level - Z @ c.T)
    is_zero = ridges == 0
    damping = 1 / (spectrum.values + ridges[:, None])
    damped = (damping[:, None] * c[None]).reshape(len(ridges) * K, Z.shape[1])

    # A penalty on the bias is one more row: x = 0, with the target 0 and the weight λ.
    (origin, _), (_, null) = spectrum.split(-np.stack([spectrum.centre, spectrum.means.origins[0]]))
    kept = origin * spectrum.values * damping
    stiffness = bias + ridges * (1 / n + kept @ origin) + null @ null
    pull = (method.penalise_bias or not bias) / stiffness
    at_origin = level + kept @ c.T

    found = blank(len(ridges), data)
    for part in blocks(len(Z), Z.shape[1] + len(damped)):
        z, w, alone = Z[part], weight[part], slack[part] == 0
        E = (damped @ z.T).reshape(len(ridges), K, -1).transpose(0, 2, 1)
        Q, reach = damping @ (z**2).T, 1 / n + kept @ z.T
        if not ridges.any() and alone.any():
            inverted = spectrum.inverted(z[alone])
            E[:, alone], Q[:, alone] = inverted @ c.T, np.sum(inverted * z[alone], axis=1)
        E = E + (pull[:, None] * reach)[..., None] * at_origin[:, None]
        Q = w * (Q + pull[:, None] * reach**2)
        amount = np.where(is_zero[:, None] & alone, 1, ridges[:, None])
        missed = (residuals[part] + amount[..., None] * E) / (slack[part] + amount * Q)[..., None]
        found.scores[:, part] = against_rest(T[part] - missed, counts[part], method)
    return found._replace(pending=doubtful | _are_tied(found.scores, np.max(b)))


@np.errstate(divide="ignore", invalid="ignore")
def fisher(method: Fisher, data: tasks.Rows, gammas: np.ndarray, known: Leverages) -> HeldOut:
    """Each score is half the squared distance to the overall mean, less that to the class's.

    Without the row x = m_k + e, of weight s, x lies at αe from its class's mean and S_w loses
    sα·eeᵀ, where α = n_k/(n_k − s).
    """
    (spectrum, Z, slack, doubtful), K = known, data.classes
    sizes, found = spectrum.means.counts, blank(len(gammas), data)
    # From the first mean, since equal parts are then exactly so. The last is the overall mean.
    M, N = (np.vstack([x, sizes @ x / sizes.sum()]) for x in spectrum.split(spectrum.from_first))
    for k in range(K):
        members = np.flatnonzero(data.codes == k)
        for part in blocks(len(members), Z.shape[1] + K):
            rows = members[part]
            weight = data.weight[rows, None]
            counts = sizes - weight * (np.arange(K) == k)
            own, overall = sizes[k] / counts[:, k, None], sizes.sum() / (sizes.sum() - weight)
            row = _Rows(
                e=Z[rows],
                slack=slack[rows, None] * own,
                lost=weight * own,
                along=np.hstack([np.where(np.arange(K) == k, own, 1), overall]),
                across=np.hstack([np.ones_like(counts), overall]),
                gaps=M[k] - M,
                null_gaps=np.sum((N[k] - N) ** 2, axis=1),
            )
            for i, gamma in enumerate(gammas):
                certain = unsure = np.zeros(len(rows), bool)
                if gamma:
                    squares = _shrunk_distances(row, spectrum.values, gamma, data.X.shape[1])
                else:
                    squares, certain, unsure = _distances(row, spectrum, k, method.pseudo_inverse)
                halfway = (squares[:, -1:] - squares[:, :-1]) / 2
                scores, scale = with_priors(method, halfway, counts)
                scores = np.where(certain[:, None], halfway - halfway[:, :1], scores)
                size = np.abs(squares).max(axis=1)
                unsure = unsure | _are_tied(scores, size) | _are_tied(halfway, size, all_of=True)
                found.scores[i, rows] = scores
                found.odds_scale[i, rows] = np.where(certain, np.inf, scale)
                found.pending[i, rows] = doubtful[rows] | unsure | (certain & (K > 2))
    return found


class _Rows(NamedTuple):
    """Rows of one class. Without its row, x − m_j is along_j·e + across_j·gaps_j."""

    e: np.ndarray
    slack: np.ndarray  # 1 − lost·‖e‖²
    lost: np.ndarray
    along: np.ndarray
    across: np.ndarray
    gaps: np.ndarray
    null_gaps: np.ndarray  # the squared lengths of their parts in the null space

    def distances(self, metric: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The product of x − m_j with itself and with e, in a diagonal metric."""
        weighted = self.e * metric
        ee = np.einsum("ij,ij->i", weighted, self.e)[:, None]
        cross = self.across * (weighted @ self.gaps.T)
        gaps = self.across**2 * (metric @ (self.gaps**2).T)
        return self.along * (self.along * ee + 2 * cross) + gaps, self.along * ee + cross


def _shrunk_distances(row: _Rows, values: np.ndarray, gamma: float, d: int) -> np.ndarray:
    """By Sherman and Morrison. The trace falls too, so each row has its own ridge."""
    squares = row.e**2
    trace = values.sum() - row.lost * (squares @ values)[:, None]
    ridge = np.where(trace > CLEAR * values.sum(), gamma * trace / d, np.nan)
    inverse = 1 / ((1 - gamma) * values + ridge)
    plain, on_e = row.distances(values * inverse)
    slack = row.slack + row.lost * ridge * np.einsum("ij,ij->i", squares, inverse)[:, None]
    return plain + (1 - gamma) * row.lost * on_e**2 / slack + row.across**2 * row.null_gaps / ridge


def _distances(row: _Rows, spectrum: Spectrum, k: int, pseudo_inverse: bool) -> tuple:
    """The squared distances; whether they are those in the null space; whether that is in doubt.

    Without a row that is alone, u = S_w⁺e joins the null space, and S_w⁺ is projected off it.
    """
    plain, on_e = row.distances(np.ones(row.e.shape[1]))
    squares, null = plain + row.lost * on_e**2 / row.slack, row.across**2 * row.null_gaps
    certain, unsure = np.full(len(plain), row.null_gaps.any()), np.zeros(len(plain), bool)
    if (alone := row.slack[:, 0] == 0).any():
        e, u = row.e[alone], spectrum.inverted(row.e[alone])
        uu, level = np.sum(u * e, axis=1, keepdims=True), on_e[alone, k, None]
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


def _are_tied(scores: np.ndarray, size: np.ndarray, all_of: bool = False) -> np.ndarray:
    """Whether the best two are level to rounding, or all of them; or any is not a number."""
    ranked = np.sort(scores, axis=-1) if scores.shape[-1] > 2 else scores
    gap = np.abs(ranked[..., -1] - ranked[..., 0 if all_of else -2])
    return ~((gap > 10 * ROUNDING * size) & np.isfinite(gap))


def _spikes(X: np.ndarray) -> np.ndarray:
    """Rows with an entry so far out that, beside it, the rest of its column looks constant."""
    if X.itemsize == 1:
        return np.zeros(0, int)
    low, high = X.argmin(axis=0), X.argmax(axis=0)
    ends = np.partition(X, [0, 1, len(X) - 2, len(X) - 1], axis=0)[[0, 1, -2, -1]].astype(float)
    limit, below, above = CLEAR * (ends[3] - ends[0]), ends[2] - ends[0], ends[3] - ends[1]
    return np.append(high[(below > 0) & (below < limit)], low[(above > 0) & (above < limit)])
