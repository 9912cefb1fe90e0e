"""Valid and wrong implementations: (method, function, words that the report must hold)."""

import numpy as np
from scipy.optimize import linprog

from checker.implementations import (
    balanced,
    batch,
    best_cut,
    descent,
    dual,
    fisher,
    flipped,
    ho_kashyap,
    least_squares,
    logistic,
    ones_added,
    perceptron,
    rounded,
    scatter,
    variable,
)

P, B, V, D = "perceptron", "batch-perceptron", "variable-step-perceptron", "dual-perceptron"
L, G, H, F = "least-squares", "least-squares-descent", "ho-kashyap", "fisher"


def unit(w):
    return w / np.linalg.norm(w)


def covariances(P, N):
    return scatter(P) / (len(P) - 1) + scatter(N) / (len(N) - 1)


def strict(score, label):
    return score * label < 0


def zero_is_positive(score, label):
    return (score >= 0) != (label > 0)


def small_error(margins, e):
    return np.linalg.norm(e) < 1e-4


def no_bias(X, t):
    return np.linalg.lstsq(X, t)[0], 0.0


def linear_program(X, t):
    Y = ones_added(X) * t[:, None]
    return linprog(np.zeros(Y.shape[1]), -Y, -np.ones(len(t)), bounds=(None, None)).x


TEXTBOOK = {
    P: perceptron(),
    B: batch(),
    V: variable(),
    D: dual(),
    L: least_squares(),
    G: descent(),
    H: ho_kashyap(),
    F: fisher(),
}

VALID = {
    "rate 0.1": (P, perceptron(rate=0.1), "rate: 0.1"),
    "zero is positive": (P, perceptron(wrong=zero_is_positive), "counts as the positive"),
    "zero is negative": (P, perceptron(2, wrong=lambda s, y: (s > 0) != (y > 0)), "the negative"),
    "strict from ones": (P, perceptron(0.04, start="weights one", wrong=strict), "every weight 1"),
    "restart": (P, perceptron(order="restart", cap=500), "back to the first row"),
    "first sample": (P, perceptron(0.5, start="sample"), "start: the first sample"),
    "margin": (P, perceptron(wrong=lambda s, y: s * y <= 1), "margin: 1"),
    "1/k": (P, perceptron(schedule=lambda k, epoch: 1 / k), "over k at the k-th"),
    "1/epoch": (P, perceptron(schedule=lambda k, epoch: 1 / epoch), "over k in pass k"),
    "half bias step": (P, perceptron(bias_step=lambda X, y: y / 2), "0.5 times the rate"),
    "no bias": (P, perceptron(cap=30, bias_step=lambda X, y: 0), "meets the origin"),
    "ten passes": (P, perceptron(cap=10), "cap: about 10 passes"),
    "float32": (P, perceptron(0.1, dtype=np.float32), "float32"),
    "two decimals": (P, rounded(perceptron(0.1), 2), "rate: 0.1"),
    "other class positive": (P, flipped(perceptron()), "lower label"),
    "shuffled": (P, perceptron(order="shuffle"), "shuffled"),
    "random mistake": (P, perceptron(order="random mistake", cap=400), "rate: 1"),
    "small random start": (P, perceptron(0.01, 50, start="small"), "start: not zeros"),
    "slow random start": (P, perceptron(0.01, 100, "shuffle", "normal"), "start: not zeros"),
    "shuffled 1/k": (P, perceptron(order="shuffle", schedule=lambda k, e: 1 / k), "vary"),
    "shuffled margin": (P, perceptron(0.1, 50, "shuffle", wrong=lambda s, y: s * y <= 1), "0.1"),
    "pocket": (P, perceptron(cap=30, keep="best"), "pocket"),
    "averaged": (P, perceptron(keep="average"), "averaged"),
    "batch mean": (B, batch(0.5, mean=True), "divided by their number"),
    "batch decay": (B, batch(decay=True), "over k"),
    "batch strict from ones": (B, batch(0.1, start=1.0, strict=True), "every weight 1"),
    "batch random start": (B, batch(0.1, start="random"), "not zeros"),
    "over-relaxed": (V, variable(1.5), "rate: 1.5"),
    "reflection": (V, variable(2, 0, start=1.0), "margin: 0"),
    "to the margin": (V, variable(1.5, 0.5, full=True), "margin: 0.5"),
    "shuffled relaxation": (V, variable(shuffle=True), "no known rule"),
    "dual rate": (D, dual(0.5), "rate: 0.5"),
    "dual R²": (D, dual(radius=True), "R²"),
    "targets 0/1": (L, least_squares(lambda t: (t + 1) / 2), "cut at a score of ½"),
    "balanced targets": (L, least_squares(balanced), "balanced"),
    "b = 0.1": (L, least_squares(lambda t: t / 10), "times 0.1"),
    "ridge": (L, least_squares(ridge=0.01), "ridge: 0.01"),
    "float32 least squares": (L, least_squares(dtype=np.float32), "float32"),
    "printed least squares": (L, rounded(least_squares(), 2), "rounded"),
    "least squares, no bias": (L, no_bias, "meets the origin"),
    "slow descent": (G, descent(0.002, 100), "of the way"),
    "Widrow-Hoff": (G, descent(0.02, 100, single=True), "order"),
    "descent from a random start": (G, descent(0.01, 100, start=1.0), "start"),
    "Ho-Kashyap 0.9": (H, ho_kashyap(0.9), "rate: 0.9"),
    "b from 0.1": (H, ho_kashyap(b0=0.1), "starting b: 0.1"),
    "Ho-Kashyap, no bias": (H, ho_kashyap(bias=False), "bias: none"),
    "random b": (H, ho_kashyap(b0=None), "at random"),
    "to a tolerance": (H, ho_kashyap(solved=small_error), "stop"),
    "exact sign test": (H, ho_kashyap(0.25, hopeless=lambda e: (e <= 0).all()), "rate: 0.25"),
    "no test": (H, ho_kashyap(cap=100, hopeless=lambda e: False), "refusal: never"),
    "cap as proof": (H, ho_kashyap(cap=100, none_at_cap=True), "cap: it is reported as"),
    "twenty small steps": (H, ho_kashyap(0.04, cap=20), "cap"),
    "covariances": (F, fisher(covariances), "covariances (over n − 1) are summed"),
    "unit length": (F, fisher(scale=unit), "unit length"),
    "reversed": (F, fisher(scale=np.negative), "lower label"),
    "Bayes": (F, fisher(prior=1), "n − 2"),
    "Bayes n + 1": (F, fisher(prior=1, divisor=lambda n: n + 1), "n + 1"),
    "overall mean": (F, fisher(cut=lambda p, n: np.append(p, n).mean()), "mean of all"),
    "best cut": (F, fisher(cut=best_cut), "fewest training errors"),
    "medians": (F, fisher(cut=lambda p, n: (np.median(p) + np.median(n)) / 2), "no known rule"),
    "printed Fisher": (F, rounded(fisher(prior=1), 2), "Bayes"),
}

WRONG = {
    "strict from zero": (P, perceptron(wrong=strict), "never updates"),
    "one pass": (P, perceptron(cap=1), "stops before it separates"),
    "plateau": (P, perceptron(stop=lambda e, past: e == 0 or e in past[-2:]), "stops before"),
    "one error allowed": (P, perceptron(stop=lambda e, past: e <= 1), "stops before"),
    "shuffled plateau": (P, perceptron(order="shuffle", stop=lambda e, past: e <= 1), "stops"),
    "batch as single": (P, batch(), "batch rule"),
    "random batch as single": (P, batch(start="random"), "batch rule"),
    "bias per feature": (P, perceptron(bias_step=lambda X, y: y * X.shape[1]), "per feature"),
    "bias backwards": (P, perceptron(cap=50, bias_step=lambda X, y: -y), "bias"),
    "bias without class": (P, perceptron(cap=50, bias_step=lambda X, y: 1), ""),
    "margin reversed": (P, perceptron(wrong=lambda s, y: s * y <= -1 or s == 0), "margin's sign"),
    "last row skipped": (P, perceptron(rows=slice(-1)), "last sample"),
    "first row skipped": (P, perceptron(order="shuffle", rows=slice(1, None)), ""),
    "no class in the step": (P, perceptron(cap=50, change=lambda x, y: x), ""),
    "sign of the sample": (P, perceptron(change=lambda x, y: y * np.sign(x)), ""),
    "whole-number weights": (P, perceptron(change=lambda x, y: np.trunc(y * x)), ""),
    "leaking weights": (P, perceptron(leak=0.99), "weights decay"),
    "logistic regression": (P, logistic, ""),
    "least squares as perceptron": (
        P,
        least_squares(solve=lambda A, b: np.linalg.pinv(A) @ b),
        "least squares",
    ),
    "relaxation as perceptron": (P, variable(), ""),
    "single as batch": (B, perceptron(), "single-sample rule"),
    "batch ascent": (B, batch(sign=-1, cap=50), ""),
    "batch of every sample": (B, batch(every=True, cap=50), ""),
    "never moves": (V, variable(margin=0), "never moves"),
    "lands on the boundary": (V, variable(margin=0, start=1.0), "boundary"),
    "length not squared": (V, variable(norm=np.linalg.norm), ""),
    "fixed as variable": (V, perceptron(), "fixed increment"),
    "uint8 Gram": (D, dual(gram=lambda G: G.astype(np.int64).astype(np.uint8)), "uint8"),
    "current class": (D, dual(own_class=False), "current sample's class"),
    "dual score without bias": (D, dual(bias_in_score=False), "leaves out the bias"),
    "no inverse": (L, least_squares(solve=np.matmul), "no inverse"),
    "element-wise": (L, least_squares(solve=lambda A, b: 1 / A @ b), "element by element"),
    "bias dropped": (L, lambda X, t: (least_squares()(X, t)[0], 0.0), "not returned"),
    "Fisher as least squares": (L, fisher(solve=lambda S, d: np.linalg.pinv(S) @ d), ""),
    "ascent": (G, descent(-0.01), "diverges"),
    "one step": (G, descent(0.01, 1), "far from the minimum"),
    "sign of the error": (G, descent(0.005, error=np.sign), ""),
    "only positive errors": (G, descent(error=lambda e: np.maximum(e, 0), start=1.0), ""),
    "e == 0": (H, ho_kashyap(solved=lambda m, e: not e.any(), none_at_cap=True), "e == 0"),
    "every e < 0": (H, ho_kashyap(hopeless=lambda e: (e < 0).all()), "every e_i < 0"),
    "any e < 0": (H, ho_kashyap(hopeless=lambda e: (e < 0).any()), "too soon"),
    "b backwards": (H, ho_kashyap(rise=lambda e: -e - abs(e)), ""),
    "b follows e": (H, ho_kashyap(cap=10, rise=lambda e: e), ""),
    "b rises by |e|": (H, ho_kashyap(rise=abs), ""),
    "rate 5": (H, ho_kashyap(5), "rate is above 1"),
    "linear program as Ho-Kashyap": (H, linear_program, ""),
    "linear program as perceptron": (P, linear_program, ""),
    "bias per feature, from ones": (
        P,
        perceptron(start="ones", bias_step=lambda X, y: y * X.shape[1]),
        "per feature",
    ),
    "divisor without the bias": (V, variable(norm=lambda y: y[:-1] @ y[:-1] or 1), ""),
    "divisor squared twice": (V, variable(norm=lambda y: (y @ y) ** 2), ""),
    "nearest mean": (F, fisher(solve=lambda S, d: d), "nearest-mean"),
    "element-wise Fisher": (F, fisher(solve=lambda S, d: 1 / S @ d), "element by element"),
    "diagonal": (F, fisher(solve=lambda S, d: d / np.diag(S)), "diagonal"),
    "one class's scatter": (F, fisher(lambda P, N: scatter(P) + 1e-9 * scatter(N)), ""),
    "uncentred": (F, fisher(lambda P, N: P.T @ P + N.T @ N), "class means"),
    "no threshold": (F, fisher(cut=lambda p, n: 0), "no threshold"),
    "not halved": (F, fisher(cut=lambda p, n: p.mean() + n.mean()), "not halved"),
    "moves when shifted": (F, fisher(cut=lambda p, n: 0.45 * (p.mean() + n.mean())), "shifted"),
    "undivided prior": (F, fisher(prior=1, divisor=lambda n: 1), "not divided"),
    "subtracted prior": (F, fisher(prior=-1, divisor=lambda n: n + 1), "subtracted"),
    "prior on a unit vector": (F, fisher(scale=unit, prior=1), "scale of w"),
    "one feature": (F, fisher(lambda P, N: np.cov(P.T) + np.cov(N.T)), "single feature"),
}
