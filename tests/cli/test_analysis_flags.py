"""--cv, --summary, --probabilities, and the options that they go with."""

import csv
import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import LeaveOneOut, cross_val_predict

X, y = (part[::5] for part in load_iris(return_X_y=True))


@pytest.fixture(autouse=True)
def _file(_own_folder):
    np.savetxt("few.csv", np.column_stack([X, y]), "%g", ",", header="a,b,c,d,kind", comments="")


def test_priors_by_label_the_summary_and_probabilities(cli):
    line = "fit few.csv --method fisher --priors 2=.5,0=.2,1=.3 --summary --output m.json"
    peer = LinearDiscriminantAnalysis(priors=[0.2, 0.3, 0.5]).fit(X, y)
    by_n = np.isclose(peer.transform(X)[:, 0].reshape(3, 10).var(axis=1).mean(), 1)  # or n − K
    report = cli.json(f"{line} --ddof {0 if by_n else 3} --cv loo")
    assert report["summary"]["priors"] == pytest.approx([0.2, 0.3, 0.5])
    assert report["summary"]["explained"] == pytest.approx(peer.explained_variance_ratio_)
    cli.run("predict m.json few.csv --probabilities --output out.csv")
    rows = list(csv.DictReader(Path("out.csv").read_text("utf-8-sig").split()))
    ours = [[float(row[f"P({k})"]) for k in range(3)] for row in rows]
    np.testing.assert_allclose(ours, peer.predict_proba(X), atol=1e-10)
    held_out = cross_val_predict(peer, X, y, cv=LeaveOneOut())
    assert report["cv"]["errors"] == np.sum(held_out != y)


def test_a_list_of_ridges_is_chosen_from(cli):
    line = "fit few.csv --method least-squares --no-penalise-bias --ridge 100,0.1,10 --cv loo"
    peers = [RidgeClassifier(ridge) for ridge in (100, 0.1, 10)]
    errors = [np.sum(cross_val_predict(peer, X, y, cv=LeaveOneOut()) != y) for peer in peers]
    report = cli.json(f"{line} --plot path.svg")
    assert (report["cv"]["path"], report["cv"]["errors"]) == (errors, min(errors))
    np.testing.assert_allclose(report["weights"], peers[np.argmin(errors)].fit(X, y).coef_)
    assert "held-out errors" in Path("path.svg").read_text()
    assert f"Ridge: {report['ridge']:g}" in cli.run(line).stdout


def test_any_option_can_be_chosen_from_a_list(cli):
    line = "fit few.csv --method perceptron --classes 1,2 --steps 3 --cv 2"
    errors = [cli.json(f"{line} --margin {margin}")["cv"]["errors"] for margin in (0, 500)]
    assert cli.json(f"{line} --margin 0,500")["cv"]["path"] == errors
    assert f"Margin: {500 * np.argmin(errors)}" in cli.run(f"{line} --margin 0,500").stdout


@pytest.mark.slow
def test_the_cuts_of_a_grid_are_printed_and_drawn(cli):
    line = "fit few.csv --method fisher --classes 1,2 --threshold grid --grid 4"
    accuracy = cli.json(f"{line} --plot cuts.svg")["cuts"]["accuracy"]
    assert re.findall(r" ([\d.]+%)$", cli.run(line).stdout, re.M) == [f"{x:.2%}" for x in accuracy]
    assert "training accuracy" in Path("cuts.svg").read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("perceptron --summary", "--summary needs --method fisher"),
        ("fisher --shrinkage 0.1,0.2", "add --cv"),
        ("fisher --shrinkage loo", 'numeric or "auto"'),
        ("fisher --cv 1", "from 2 to 30"),
        ("fisher --cv many", "neither a number"),
        ("fisher --priors 0=1,1=1,7=1", "--priors: .7. is not among"),
        ("fisher --priors 0=1,1=1", r"no entry for \[2\]"),
    ],
)
def test_bad_flags_are_refused(cli, flags, message):
    assert re.search(message, cli.error(f"fit few.csv --method {flags}"))
