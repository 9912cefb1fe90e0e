"""A scatter matrix S in coordinates where it is I, so that one factorisation serves every ridge.

The rank, the null space and the triangle are those of the fit's own `Factor`.
"""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import jax
import numpy as np
import scipy

from reflin._core.design import Samples
from reflin._core.scatter import Means
from reflin._linalg.factor import Factor
from reflin._runtime.compile import compiled
from reflin._runtime.threads import one_blas_thread

BLOCK_ENTRIES = 2**19
GRADED = 1e6  # with columns so unequal, only Jacobi's SVD keeps the small values accurate


class Spectrum:
    """Of the scatter `within` Y's classes, or else about the overall mean.

    If `rotated`, the axes are the eigenvectors of S, and `values` are its eigenvalues. If
    not, `values` are ones, which serve only where the ridge is 0.
    """

    def __init__(self, Y: Samples, within: bool, rotated: bool) -> None:
        A = Y.X.scatter(Y) if within else Y.X.total_scatter(Y)
        with one_blas_thread(min(Y.X.shape)):
            self._factor = jax.block_until_ready(Y.X.factor(A))
        d, (counts, origins, offsets) = int(Y.X.features), jax.device_get(A.means)
        self.means = means = Means(counts, origins[:, :d], offsets[:, :d])
        self.from_first = np.asarray(means.from_first)  # each class's mean, less the first's
        shift = counts @ self.from_first / counts.sum()
        self.centre = means.origins[0] + (means.offsets[0] + shift)  # the overall mean
        self.from_overall = self.from_first - shift
        f = jax.device_get(self._factor)
        self.error = np.finfo(float).eps * f.condition ** (1 if f.needs_refining else 2)
        self._basis, self._B = f.basis[f.alive], f.B[f.alive, :d]
        R, self._overlap = (np.asfortranarray(x[f.alive][:, f.alive]) for x in (f.R, f.overlap))
        R = R * f.units.scale[self._basis][None]
        self._root, self.rotated, self.values = R, rotated and len(R) > 0, np.ones(len(R))
        with one_blas_thread(len(R)), np.errstate(over="ignore"):
            self._whitening = scipy.linalg.lapack.dtrtri(R)[0] if len(R) else R
            if self.rotated:
                axes, lengths = _svd(R @ self._overlap.T, f.lengths[self._basis])
                self._whitening, self._root = self._whitening @ axes, axes.T @ R
                self.values = lengths**2

    def rows(self, X: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """The coordinates of the rows that made S, each less the mean of its group."""
        origins, offsets = (x[:, self._basis] for x in self.means[1:])
        pixels = X.dtype == np.uint8  # too small for one subtraction to cost digits
        first, Z = origins + offsets if pixels else origins, np.empty((len(X), len(self._basis)))
        for part in blocks(*Z.shape) if Z.size else ():
            own = groups[part] if groups.any() else slice(1)
            E = np.subtract(X[part].take(self._basis, axis=1), first[own], out=Z[part])
            if not pixels:
                E -= offsets[own]
            if self.rotated:
                Z[part] = E @ self._whitening
            else:  # a triangle takes half the work, and in place
                Z[part] = scipy.linalg.blas.dtrmm(
                    1, self._whitening, E.T, trans_a=1, overwrite_b=1
                ).T
        return Z

    def split(self, V: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row v, its coordinates, and its part in the null space of S."""
        padded = np.pad(V, ((0, 0), (0, len(self._factor.norms) - V.shape[1])))
        solved, null = (x[:, : V.shape[1]] for x in jax.device_get(_split(self._factor, padded)))
        return solved @ self._B.T @ self._root.T, null

    def weights(self, Z: np.ndarray) -> np.ndarray:
        """S⁺v for each v with these coordinates."""
        return self._spread(Z) @ self._B

    def inverted(self, Z: np.ndarray) -> np.ndarray:
        """The coordinates of S⁺v, for each v with these."""
        return self._spread(Z) @ self._whitening

    def _spread(self, Z: np.ndarray) -> np.ndarray:
        V = self._whitening @ Z.T
        return scipy.linalg.cho_solve((self._overlap, False), V, check_finite=False).T

    def threads(self) -> Any:
        """With no grid the products are thin, and BLAS's other threads would only spin."""
        return nullcontext() if self.rotated else one_blas_thread()


def blocks(n: int, width: int) -> Iterator[slice]:
    size = max(1, BLOCK_ENTRIES // max(1, width))
    return (slice(first, first + size) for first in range(0, n, size))


_split = compiled(jax.vmap(Factor.split, (None, 0)))


def _svd(T: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, Any]:
    if lengths.max() < GRADED * lengths.min():
        return scipy.linalg.svd(T)[:2]
    values, axes, _, work, *_ = scipy.linalg.lapack.dgejsv(T, joba=2, jobv=3)
    return axes, values * (work[0] / work[1])
