"""What `reflin fit` prints: all about one method, or a table that compares several."""

from itertools import combinations
from typing import TYPE_CHECKING, Any

from reflin._cli import _training
from reflin._cli._output import errors_text, print_table, reading_lines, say

if TYPE_CHECKING:
    from reflin._io.layout import Table

MAX_PRINTED_FEATURES = 64
MAX_PRINTED_CLASSES = 12


def print_data(model: Any, train: "Table", test: "Table | None") -> None:
    for line in reading_lines(train):
        say(line)
    classes = [str(label) for label in model.classes]
    if len(classes) == 2:
        say(f"Classes: {classes[0]} (negative), {classes[1]} (positive)")
    else:
        say(f"Classes ({len(classes)}): {', '.join(classes)}")
    for line in [reading_lines(test)[0], *(f"{note}." for note in test.notes)] if test else ():
        say(f"Test file: {line}")
    say()


def print_fit(model: Any, report: dict[str, Any], train: "Table") -> None:
    import numpy as np

    facts = [_training.status_text(model), f"steps {_training.steps_text(model)}"]
    if updates := int(model.updates[0] if model.multiclass == "joint" else np.sum(model.updates)):
        facts.append(f"updates {updates:,}")
    if model.rank is not None:
        facts.append(f"rank {np.min(model.rank)}")
    say(f"{report['method']}: {'; '.join(facts)}")
    if _training.has_diverged(model):
        say(_training.DIVERGED)
        return
    if "max_steps" in report["status"]:
        say("The run reached --steps. That does not show that the data is inseparable.")
    say(f"Training errors: {errors_text(report['train_errors'], len(train.rows))}")
    say()
    if model.weights is None:
        count, gamma = len(model.support_vectors), model.method.gamma
        say(f"Support vectors: {count:,}, with gamma {gamma:.8g}. --output saves them.")
        return
    titles = ["weight"] if len(model.classes) == 2 else [str(label) for label in model.classes]
    if model.multiclass == "ovo" and len(titles) > 1:
        titles = [f"{b} v {a}" for a, b in combinations(titles, 2)]
    if len(train.columns) > MAX_PRINTED_FEATURES or len(titles) > MAX_PRINTED_CLASSES:
        say("The weights are too many to print; --json and --output hold them.")
        return
    names = train.feature_names or [f"column {column}" for column in train.columns]
    values = np.column_stack([np.atleast_2d(model.weights), np.atleast_1d(model.bias)]).T
    rows = [
        [name, *(f"{value:.8g}" for value in row)]
        for name, row in zip([*names, "(bias)"], values, strict=True)
    ]
    print_table(["feature", *titles], rows)


def print_comparison(
    outcomes: dict[str, Any], train: "Table", test: "Table | None", has_cv: bool
) -> None:
    """A row for each method. An outcome is its model and its report, or why it refused."""
    scored = {"train": len(train.rows)} | ({"cv": len(train.rows)} if has_cv else {})
    scored |= {"test": len(test.rows)} if test else {}
    rows = []
    for name, outcome in outcomes.items():
        if isinstance(outcome, str):
            rows.append([name, "refused", *["-"] * (1 + len(scored))])
            continue
        model, report = outcome.model, outcome.report
        counts = {"train": report["train_errors"], "test": report.get("test_errors")}
        counts["cv"] = report["cv"]["errors"] if has_cv else None
        errors = [errors_text(counts[part], total) for part, total in scored.items()]
        rows.append([name, _training.status_text(model), _training.steps_text(model), *errors])
    headers = ["method", "status", "steps", *(f"{part} errors" for part in scored)]
    print_table(headers, rows, text_columns=2)
    for name, outcome in outcomes.items():
        if isinstance(outcome, str):
            say()
            say(f"{name} refused: {outcome}")
