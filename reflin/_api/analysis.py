"""What a discriminant analysis reports, from the moments that a Fisher model keeps."""

import dataclasses
import html
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from reflin._api.model import Model
from reflin._core.state import Moments

MAX_PRINTED = 64  # features, classes or directions
Table = tuple[str, list[list[str]]]  # its title, and its rows under a header


class Wilks(NamedTuple):
    """Λ = det(S_w)/det(S_w + S_b), and Rao's F test that all the class means are equal."""

    statistic: float
    F: float
    df: tuple[float, float]
    p: float


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Analysis:
    """A discriminant analysis. It prints as tables, in a notebook too."""

    classes: np.ndarray
    features: tuple[str, ...]
    counts: np.ndarray
    priors: np.ndarray
    means: np.ndarray  # (K, d)
    loadings: np.ndarray  # (d, directions), with unit variance within the classes
    explained: np.ndarray  # each direction's share of the between-class variance
    shrinkage: float | None
    wilks: Wilks | None
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return "\n\n".join([*map(_as_text, self._tables()), *self.notes])

    def _repr_html_(self) -> str:
        notes = [f"<p>{html.escape(note)}</p>" for note in self.notes]
        return "\n".join([*map(_as_html, self._tables()), *notes])

    def _tables(self) -> list[Table]:
        classes = [str(label) for label in self.classes.tolist()]
        directions = [f"LD{j + 1}" for j in range(len(self.explained))]
        sizes = np.column_stack([self.counts, self.priors])
        tables = [
            _table("Classes", "class", classes, ["count", "prior"], sizes),
            _table("Means", "feature", self.features, classes, self.means.T),
            _table("Loadings", "feature", self.features, directions, self.loadings),
            _table("Between-class variance", "direction", directions, ["share"], self.explained),
        ]
        if test := self.wilks:
            values = np.array([[test.statistic, test.F, *test.df, test.p]])
            header = ["lambda", "F", "df1", "df2", "p"]
            tables.append(_table("Are the means equal?", "test", ["Wilks"], header, values))
        return tables


def summary(model: Model) -> Analysis:
    """The counts, priors and means, the loadings and their shares, and Wilks's test."""
    view = getattr(model, "_projection", None)
    if view is None:
        raise ValueError('summary needs a model fitted with Fisher, and not with multiclass="ovo"')
    if view.moments is None:
        raise ValueError("the model was saved without its class means; fit it again")
    moments, loadings = view.moments, view.directions
    singular, notes = bool(moments.singular), []
    shrinkage = None if moments.shrinkage is None else float(moments.shrinkage)
    if len(model.classes) == 2 and not singular:  # wᵀS_w w is wᵀΔ
        divisor = moments.divisor if moments.divisor > 0 else 1
        loadings = loadings * np.sqrt(divisor / moments.products[1, 1])
    if shrinkage is not None:
        notes.append(f"The shrinkage is {shrinkage:.6g}.")
    if singular:
        between = np.sqrt(moments.priors)[:, None] * (
            moments.means - moments.priors @ moments.means
        )
        explained = np.linalg.svd(between @ loadings, compute_uv=False) ** 2
        notes.append(
            "The means differ along a direction in which no class varies, so the loadings cannot "
            "have unit variance, and Wilks's lambda is 0. Try a shrinkage."
        )
    else:
        explained = _eigenvalues(moments.products, moments.priors)[: loadings.shape[1]]
    testable = not (singular or shrinkage or getattr(model.method, "pool", "") == "covariance")
    wilks = _wilks(moments, int(np.max(model.rank))) if testable else None
    if wilks is None and not singular:
        notes.append("Wilks's test needs the plain pooled scatter, and more samples than features.")
    return Analysis(
        classes=model.classes,
        features=model.feature_names or tuple(f"x{j + 1}" for j in range(len(loadings))),
        counts=moments.counts,
        priors=moments.priors,
        means=moments.means,
        loadings=loadings,
        explained=explained / explained.sum(),
        shrinkage=shrinkage,
        wilks=wilks,
        notes=tuple(notes),
    )


def _eigenvalues(products: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of S_w⁺S_b, the largest first, where S_b takes each mean with this weight."""
    centring = np.sqrt(weights)[:, None] * (np.eye(len(weights)) - weights / weights.sum())
    return np.maximum(np.linalg.eigvalsh(centring @ products @ centring.T)[::-1], 0)


def _wilks(moments: Moments, p: int) -> Wilks | None:
    """p is the rank of S_w, so that a dependent column changes nothing."""
    q, residual = len(moments.counts) - 1, moments.counts.sum() - len(moments.counts)
    if residual < p:
        return None
    log = np.log1p(_eigenvalues(moments.products, moments.counts)[: min(p, q)]).sum()
    s = np.sqrt((p**2 * q**2 - 4) / (p**2 + q**2 - 5)) if p**2 + q**2 > 5 else 1
    df = float(p * q), float(s * (residual - (p - q + 1) / 2) - (p * q - 2) / 2)
    F = float(np.expm1(log / s) * df[1] / df[0])
    return Wilks(float(np.exp(-log)), F, df, float(scipy.special.fdtrc(*df, F)))


def _table(title: str, kind: str, names: Sequence[str], header: list[str], values: Any) -> Table:
    values = values.reshape(len(names), -1)
    if max(values.shape) > MAX_PRINTED:
        title += f" (only the first {MAX_PRINTED} rows and columns)"
    rows = [
        [name, *(f"{x:.7g}" for x in row[:MAX_PRINTED])]
        for name, row in zip(names[:MAX_PRINTED], values, strict=False)
    ]
    return title, [[kind, *header[:MAX_PRINTED]], *rows]


def _as_text(table: Table) -> str:
    rows = [[x if x.isprintable() else repr(x) for x in row] for row in table[1]]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows]
    return "\n  ".join([table[0], *lines])


def _as_html(table: Table) -> str:
    def line(row: list[str], tag: str = "td") -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(x)}</{tag}>" for x in row) + "</tr>"

    title, (header, *rows) = table
    lines = line(header, "th") + "".join(map(line, rows))
    return f'<table class="tex2jax_ignore"><caption>{title}</caption>{lines}</table>'
