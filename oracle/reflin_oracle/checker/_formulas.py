"""Closed forms in floating point, for telling conventions and methods apart on easy inputs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ._cases import Case


def least_squares(case: Case, b: Any = 1.0) -> np.ndarray:
    return np.linalg.pinv(case.Y) @ np.broadcast_to(b, len(case.t))


def class_sizes(case: Case) -> np.ndarray:
    """For each sample, the size of its class."""
    return np.where(case.t > 0, (case.t > 0).sum(), (case.t < 0).sum())


class Moments:
    """Sizes, means and scatter matrices, the positive class first."""

    def __init__(self, case: Case) -> None:
        groups = case.X[case.t > 0], case.X[case.t < 0]
        self.n = np.array([len(group) for group in groups])
        self.means = np.array([group.mean(axis=0) for group in groups])
        centred = [group - group.mean(axis=0) for group in groups]
        self.scatters = np.array([group.T @ group for group in centred])
        self.S_w = self.scatters.sum(axis=0)
        self.delta = self.means[0] - self.means[1]

    def cut_at_midpoint(self, w: np.ndarray) -> np.ndarray:
        return np.append(w, -w @ self.means.mean(axis=0))


def fisher(case: Case) -> np.ndarray:
    moments = Moments(case)
    ridge = 1e-9 * np.eye(len(moments.delta))  # gives the null-space direction where there is one
    return moments.cut_at_midpoint(np.linalg.solve(moments.S_w + ridge, moments.delta))


def nearest_mean(case: Case) -> np.ndarray:
    moments = Moments(case)
    return moments.cut_at_midpoint(moments.delta)


OTHER_METHODS: dict[str, Callable[[Case], np.ndarray]] = {
    "least squares under another name": least_squares,
    "Fisher's discriminant under another name": fisher,
    "a nearest-mean classifier under another name": nearest_mean,
}
