"""What `reflin fit` found, as JSON, as text and as pictures."""

from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

import reflin
from reflin._cli import _figures, _training
from reflin._cli._output import (
    errors_text,
    print_confusion,
    print_table,
    reading_json,
    reading_lines,
    say,
)
from reflin._io.layout import Table

MAX_PRINTED_FEATURES, MAX_PRINTED_CLASSES, MAX_PRINTED_CUTS = 64, 12, 100


class Fit(NamedTuple):
    model: Any
    report: dict[str, Any]  # as --json gives it
    cv: Any


def findings(model: Any, cv: Any) -> dict[str, Any]:
    """The weights, what the fit chose for itself, and the held-out errors."""
    moments = getattr(model._projection, "moments", None)
    chosen = {"ridge": getattr(model.method, "ridge", None), "cuts": model.cuts}
    chosen["shrinkage"] = moments and moments.shrinkage
    report = {name: x for name, x in chosen.items() if x is not None} | {"weights": model.weights}
    if cv:
        confusion = cv.confusion[cv._best] if cv.grid else cv.confusion
        folds = int(cv.folds.max()) + 1
        report["cv"] = {"folds": folds, "errors": int(np.min(cv.errors)), "confusion": confusion}
        report["cv"] |= {"grid": cv.grid, "path": cv.errors} if cv.grid else {}
    return report


class Report(NamedTuple):
    fits: list[Fit]
    refusals: dict[str, str]  # why each of the other methods did not run
    train: Table
    test: Table | None
    has_summary: bool

    @property
    def compares(self) -> bool:
        return len(self.fits) + len(self.refusals) > 1

    def json(self) -> dict[str, Any]:
        model, report, _ = self.fits[0]
        if self.compares:
            left_out = [{"method": name, "reason": why} for name, why in self.refusals.items()]
            report = {"results": [fit.report for fit in self.fits], "left_out": left_out}
        report |= {"classes": model.classes, "data": reading_json(self.train)}
        report |= {"summary": vars(reflin.summary(model))} if self.has_summary else {}
        return report | ({"test_data": reading_json(self.test)} if self.test else {})

    def print(self, given: dict[str, Any]) -> None:
        """`given` has the options of the method as the user typed them."""
        (model, report, cv), test = self.fits[0], self.test
        classes = [str(label) for label in model.classes]
        say(*reading_lines(self.train))
        if len(classes) == 2:
            say(f"Classes: {classes[0]} (negative), {classes[1]} (positive)")
        else:
            say(f"Classes ({len(classes)}): {', '.join(classes)}")
        about_test = [reading_lines(test)[0], *(f"{x}." for x in test.notes)] if test else []
        say(*(f"Test file: {line}" for line in about_test), "")
        if self.compares:
            return self._print_comparison()
        _print_fit(model, report, self.train)
        _print_choices(model, report, cv, given)
        if self.has_summary:
            say("", *repr(reflin.summary(model)).split("\n"))
        if cv:
            folds, errors, confusion, *_ = report["cv"].values()
            title = f"Cross-validation errors, in {folds:,} folds"
            print_confusion(title, classes, errors, confusion)
        if "confusion" in report:
            print_confusion("Test errors", classes, report["test_errors"], report["confusion"])

    def _print_comparison(self) -> None:
        tables = {"train": self.train, "cv": self.fits[0].cv and self.train, "test": self.test}
        totals = {f"{part}_errors": len(table.rows) for part, table in tables.items() if table}
        rows = []
        for model, report, cv in self.fits:
            counts = report | {"cv_errors": cv and report["cv"]["errors"]}
            ending = _training.status_text(model), _training.steps_text(model)
            errors = [errors_text(counts[part], total) for part, total in totals.items()]
            rows.append([report["method"], *ending, *errors])
        rows += [[name, "refused", "-", *"-" * len(totals)] for name in self.refusals]
        headers = ["method", "status", "steps", *(part.replace("_", " ") for part in totals)]
        print_table(headers, rows, text_columns=2)
        for name, reason in self.refusals.items():
            say("", f"{name} refused: {reason}")

    def panels(self, options: dict[str, Any]) -> list[_figures.Panel]:
        """Without a grid, the ridge or shrinkage is varied anyway, if that needs no refits."""
        from reflin import plot

        (model, _, cv), X, labels = self.fits[0], self.train.X, self.train.labels
        if self.compares:
            sound = [fit.model for fit in self.fits if not _training.has_diverged(fit.model)]
            return _figures.comparison_panels(sound or [model], X)
        test = (self.test.X, self.test.labels) if self.test else None
        drawn = _figures.model_panels(model, (X, labels), test)
        if not cv:
            return drawn
        predictions = cv.predictions[cv._best] if cv.grid else cv.predictions
        drawn.append(("Held-out samples", partial(plot.confusion, labels, predictions)))
        is_plain = options["multiclass"] == "ovr" and options["bias"] and not options["standardise"]
        if is_plain and not (cv.grid or cv.best._limits.stream) and isinstance(X, np.ndarray):
            values = np.geomspace(1e-6, 1, 25)
            ridges = values * 10 * len(X) * (sum(x.var(dtype=float) for x in X.T) or 1)
            grid = {"ridge": ridges} if "ridge" in vars(cv.best) else {"shrinkage": values}
            cv = _training.validated(cv.best, X, labels, folds=cv.folds, grid=grid, **options)
        return [*drawn, ("Cross-validation", partial(plot.validation, cv))] if cv.grid else drawn


def _print_fit(model: Any, report: dict[str, Any], train: Table) -> None:
    facts = [_training.status_text(model), f"steps {_training.steps_text(model)}"]
    if updates := int(model.updates[0] if model.multiclass == "joint" else np.sum(model.updates)):
        facts.append(f"updates {updates:,}")
    if model.rank is not None:
        facts.append(f"rank {np.min(model.rank)}")
    say(f"{report['method']}: {'; '.join(facts)}")
    if _training.has_diverged(model):
        return say(_training.DIVERGED)
    if "max_steps" in report["status"]:
        say("The run stopped at --steps. More steps might still separate the classes.")
    say(f"Training errors: {errors_text(report['train_errors'], len(train.rows))}", "")
    if model.weights is None:
        count, gamma = len(model.support_vectors), model.method.gamma
        return say(f"Support vectors: {count:,}, with gamma {gamma:.8g}. --output saves them.")
    titles = ["weight"] if len(model.classes) == 2 else [str(label) for label in model.classes]
    if model.multiclass == "ovo":
        titles = [f"{b} v {a}" for a, b in combinations(titles, 2)]
    if len(train.columns) > MAX_PRINTED_FEATURES or len(titles) > MAX_PRINTED_CLASSES:
        return say("The weights are too many to print; --json and --output hold them.")
    names = [*(train.feature_names or (f"column {x}" for x in train.columns)), "(bias)"]
    values = np.column_stack([np.atleast_2d(model.weights), model.bias]).T
    rows = [[name, *(f"{x:.8g}" for x in row)] for name, row in zip(names, values, strict=True)]
    print_table(["feature", *titles], rows)


def _print_choices(model: Any, report: dict[str, Any], cv: Any, given: dict[str, Any]) -> None:
    """What the fit chose, and from what."""
    if model.cuts and not model.multiclass and len(model.cuts.at) <= MAX_PRINTED_CUTS:
        rows = [[f"{at:.8g}", f"{share:.2%}"] for at, share in zip(*model.cuts, strict=True)]
        say()
        print_table(["cut", "training accuracy"], rows, text_columns=0)
    for name, values in given.items():
        if cv and name in (cv.grid or ()):
            rows = [[f"{x:g}", f"{n:,}"] for x, n in zip(values, cv.errors, strict=True)]
            say()
            print_table([name, "held-out errors"], rows, text_columns=0)
            say("", f"{name.title()}: {getattr(model.method, name):g}")
        elif isinstance(values, str) and name in report:  # such as --ridge loo
            say("", f"{name.title()}: {report[name]:g}")
