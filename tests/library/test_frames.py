"""Named columns, dates and missing values, as pandas, Arrow and NumPy hand them over."""

import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import reflin
from reflin.sklearn import LinearClassifier

F = reflin.Fisher()
y = np.arange(20) % 2
X = np.column_stack([y * 8 + np.arange(20) % 3, 100 * (np.arange(20) % 5)]).astype(float)
FRAME = pd.DataFrame(X, columns=["a", "b"])
DAYS = np.datetime64("2024-01-01") + X[:, 0].astype("m8[D]")


def dated(unit, days=DAYS):
    return FRAME.assign(a=days.astype(f"M8[{unit}]"))


def reopened(model, folder):
    reflin.save(model, folder / "model.json")
    return reflin.load(folder / "model.json")


@pytest.mark.parametrize("names", [["a", "b"], [2020, "b"], [2019, 2020], [0, 1]])
@pytest.mark.parametrize("streamed", [False, True])
def test_columns_are_matched_by_names_of_any_type(names, streamed, tmp_path):
    frame = FRAME.set_axis(names, axis=1)
    chunks = [(frame[:9], y[:9]), (frame[9:], y[9:])]
    model = reflin.fit_stream(F, chunks) if streamed else reflin.fit(F, frame, y)
    model = reopened(model, tmp_path)
    for data in (frame[names[::-1]], frame.assign(note="text")[["note", *names]], X):
        assert reflin.predict(model, data).tolist() == y.tolist()


def test_an_arrow_table_keeps_its_names():
    model = reflin.fit(F, pa.table(FRAME), pa.array(y))
    assert model.feature_names == ("a", "b")
    table = pa.table({"note": ["text"] * 20, "b": X[:, 1], "a": X[:, 0].astype(int)})
    assert reflin.predict(model, table).tolist() == y.tolist()


def test_default_names_go_by_order_and_wrong_names_are_refused():
    named, plain = reflin.fit(F, FRAME, y), reflin.fit(F, pd.DataFrame(X), y)
    assert plain.feature_names is None
    assert reflin.predict(named, pd.DataFrame(X)).tolist() == y.tolist()
    assert reflin.predict(plain, FRAME).tolist() == y.tolist()
    years = reflin.fit(F, FRAME.set_axis([2020, 2021], axis=1), y)
    for model, names in [
        (named, [1, 2]),
        (named, ["c", "b"]),
        (plain, [1, 2]),
        (years, [2021, 2022]),
    ]:
        with pytest.raises(ValueError, match="lacks the model's features"):
            reflin.predict(model, FRAME.set_axis(names, axis=1))
    with pytest.raises(ValueError, match="two columns named 'a'"):
        reflin.predict(named, FRAME[["a", "b", "a"]])


def test_dates_count_in_seconds_whatever_their_unit(tmp_path):
    model = reopened(reflin.fit(F, dated("ns"), y), tmp_path)
    seconds = FRAME.assign(a=1704067200 + 86400 * X[:, 0])
    assert model.weights.tolist() == reflin.fit(F, seconds, y).weights.tolist()
    for data in (dated("s"), dated("us"), pa.table(dated("ms"))):
        assert reflin.predict(model, data).tolist() == y.tolist()


def test_a_model_with_no_unit_of_time_refuses_dates():
    counts = FRAME.assign(a=DAYS.astype("M8[ms]").astype(np.int64))
    with pytest.raises(ValueError, match="no unit of time"):
        reflin.predict(reflin.fit(F, counts, y), dated("ms"))
    with pytest.raises(ValueError, match="no unit of time"):
        reflin.predict(reflin.fit(F, dated("s"), y), dated("s").assign(b=DAYS))
    with pytest.raises(ValueError, match="chunk 1: its columns"):
        reflin.fit_stream(F, [(counts, y), (dated("ms"), y)])


GAP = np.arange(20) == 3
NAT = np.where(GAP, np.datetime64("NaT", "D"), DAYS)


@pytest.mark.parametrize(
    ("data", "labels", "message"),
    [
        (dated("s", NAT), y, "NaN at row 3"),
        (NAT[:, None], y, "NaN at row 3"),
        ([[0.5, day] for day in NAT], y, "dates need a column"),
        (pa.table({"a": pa.array(y, mask=GAP)}), y, "NaN at row 3"),
        (list(np.ma.masked_equal(X, 0)), y, "masked"),
        (FRAME.assign(b="text"), y, "column 'b'"),
        (X, ["no", "yes", "no", np.nan] * 5, "row 3"),
        (X, ["no", "yes", "no", np.ma.masked] * 5, "row 3"),
        (X, np.ma.array(y, mask=GAP), "row 3"),
        (X, NAT, "row 3"),
    ],
)
def test_a_missing_value_is_refused(data, labels, message):
    with pytest.raises(ValueError, match=message):
        reflin.fit(F, data, labels)


def test_the_estimator_treats_dates_and_masks_as_fit_does():
    estimator = LinearClassifier().fit(dated("ms")[["a"]], y)
    assert estimator.predict(dated("ns")[["a"]]).tolist() == y.tolist()
    for data in [(np.ma.masked_equal(X, 0), y), (X, np.ma.array(y, mask=GAP))]:
        with pytest.raises(ValueError, match="masked"):
            estimator.fit(*data)


@pytest.mark.parametrize("convert", [pd.DataFrame, pa.table])
@pytest.mark.parametrize("kind", [int, str])
def test_numbered_categories_are_refused(convert, kind):
    with pytest.raises(ValueError, match=r"\['b'\].*get_dummies"):
        reflin.fit(F, convert(FRAME.assign(b=pd.Categorical(X[:, 1].astype(kind)))), y)


def test_a_saved_model_encodes_text_columns():
    model = reflin.load(Path(__file__).parents[1] / "formats/model-2-reading.json")
    frame = pd.DataFrame({"balance": [6, 6], "student": ["No", "Yes"]})
    encoded = [[1, 0, 6], [0, 1, 6]]
    plain = dataclasses.replace(model, _reading=None)
    scores = reflin.decision_function(plain, encoded).tolist()
    for data in (frame, encoded, pd.DataFrame(encoded, columns=model.feature_names)):
        assert reflin.decision_function(model, data).tolist() == scores
    with pytest.raises(ValueError, match="'student': the level 'Maybe' was not in"):
        reflin.predict(model, frame.assign(student="Maybe"))


def test_a_run_goes_on_only_with_its_own_columns_and_units():
    method, plain = reflin.Perceptron(), pd.DataFrame(X)
    start = reflin.fit(method, plain, y, max_steps=1)
    with pytest.raises(ValueError, match="in that order"):
        reflin.fit(method, plain[[1, 0]], y, start=start)
    with pytest.raises(ValueError, match="no unit of time"):
        reflin.fit(method, dated("s"), y, start=reflin.fit(method, FRAME, y, max_steps=1))


def test_an_estimator_whose_last_fit_failed_does_not_answer():
    estimator = LinearClassifier().fit(FRAME, y)
    with pytest.raises(ValueError, match="means are equal"):
        estimator.fit(0 * FRAME[["b", "a"]], y)
    with pytest.raises(ValueError, match="last call of fit failed"):
        estimator.predict(FRAME[["b", "a"]])
