"""The bound on the joint rule for K classes, which is Novikoff's on Kesler's samples."""

from dataclasses import replace
from typing import Any

from .._exact import ONE, ZERO, Number, dot, scale, zeros
from ..textbook._joint import labelled_rows, sample
from ..textbook._run import not_negative, positive
from ._convergence import Bound, convergence_bound
from ._separability import separability

MAX_ENTRIES = 10**6


def joint_bound(
    X: Any, labels: Any, *, rate: Number = 1, margin: Number = 0, time_limit: float = 120
) -> Bound:
    """A rigorous bound on the joint rule's corrections from zero, in any order.

    With no margin it is 2R²/γ²: R is the longest (x, 1), and γ is the least lead of a class over
    another, under discriminants whose squares sum to 1. A path holds the K of them end to end.
    """
    eta, m = positive(rate, "rate"), not_negative(margin, "margin")
    rows, codes, K = labelled_rows(X, labels)
    if len(rows) * (K - 1) * K * len(rows[0]) > MAX_ENTRIES:
        raise ValueError(f"Kesler's samples would pass the limit of {MAX_ENTRIES:,} entries")
    pairs = zip(rows, codes, strict=True)
    Z = [sample(x, k, rival, K) for x, k in pairs for rival in range(K) if rival != k]
    # With their mirror images as the other class, a separator's bias can only lower its margin.
    mirrored, t = [*Z, *(scale(-1, z) for z in Z)], [1] * len(Z) + [-1] * len(Z)
    certificate = separability(mirrored, t, time_limit=time_limit)
    if not certificate.separable:
        raise ValueError("no K discriminants classify the data, so the joint rule never stops")
    bound = convergence_bound(certificate, mirrored, t, time_limit=time_limit)
    v, R2 = bound._proof.v[:-1], max(dot(z, z) for z in Z)
    v = scale(ONE / min(dot(v, z) for z in Z), v)
    proof = replace(
        bound._proof, v=v, start=zeros(len(v)), step=eta, growth=eta * R2 + 2 * m, extra=ZERO
    )
    return replace(
        bound,
        corrections=proof.most_corrections(),
        squared_radius=R2,
        squared_margin=1 / dot(v, v),
        _proof=proof,
    )
