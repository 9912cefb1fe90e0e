import io
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse
from matplotlib.figure import Figure
from sklearn.metrics import confusion_matrix

import reflin
from reflin import plot
from reflin.plot import _style
from reflin_oracle import textbook

X = np.array([[3, 3], [4, 3], [1, 1], [0, 2], [5, 1], [0, 0]])
T = np.array([1, 1, -1, -1, 1, -1])
NAMES = np.where(T > 0, r"$\nosuch{$", "_hidden")  # bad mathtext, and what a legend skips
THREE = np.array(["a", "a", "b", "b", "c", "c"])
XOR, XOR_LABELS = np.array([[0, 0], [2, 2], [0, 2], [2, 0]]), [0, 0, 1, 1]


@pytest.fixture
def ax():
    ax = Figure(figsize=(4, 3), dpi=50).add_subplot()
    yield ax
    ax.figure.savefig(io.BytesIO(), format="png")  # whatever a test drew must render


@pytest.fixture(scope="module")
def model():
    options = {"positive": NAMES[0], "feature_names": ["$_$", "q"], "trace": True}
    return reflin.fit(reflin.Perceptron(), X, NAMES, **options)


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def line_named(ax, name):
    [line] = [line for line in ax.lines if line.get_label() == name]
    return line.get_xydata()


def test_criterion_and_errors_by_step(ax, model):
    assert plot.criterion(model, label="J", ax=ax) is ax
    margins = [T * (X @ s.a[:2] + s.a[2]) for s in textbook.perceptron(X, T).history]
    expected = [[step, -m[m <= 0].sum()] for step, m in enumerate(margins, start=1)]
    assert line_named(ax, "J").tolist() == expected
    plot.errors(model, label="errors", ax=ax)
    assert line_named(ax, "errors")[:, 1].tolist() == model.trace.errors.tolist()
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("step", "training errors")


def test_each_discriminant_has_its_line_and_its_bars(ax):
    pairs = reflin.fit(reflin.Perceptron(), X, THREE, multiclass="ovo", trace=True, max_steps=3)
    assert legend_of(plot.errors(pairs, ax=ax)) == ["b v a", "c v a", "c v b"]
    ax.clear()
    assert legend_of(plot.weights(pairs, ax=ax)) == ["b v a", "c v a", "c v b"]
    assert [bar.get_height() for bar in ax.patches] == pairs.weights.ravel().tolist()


def test_the_boundary_is_where_the_score_is_zero(ax, model):
    assert plot.boundary(model, X, NAMES, path=[[0, 0, 0], [1, 0, -2]], ax=ax) is ax
    ends = line_named(ax, "boundary")
    assert len(ends) == 2
    assert ends @ model.weights + model.bias == pytest.approx([0, 0], abs=1e-12)
    assert line_named(ax, "earlier")[:, 0] == pytest.approx([2, 2])
    assert legend_of(ax)[:2] == ["_hidden", r"\$\nosuch{\$"]
    assert ax.collections[-1].get_paths()[0].contains_points(X).tolist() == (T > 0).tolist()
    [number] = ax.texts
    assert (number.get_text(), number.get_position()[0]) == ("1", pytest.approx(2))


def test_the_boundaries_of_a_trace_bear_the_number_of_their_step(ax, model):
    history = np.array([step.a for step in textbook.perceptron(X, T).history], float)
    assert plot.boundary(model, X, NAMES, ax=ax).texts
    for text in ax.texts:
        a = history[int(text.get_text()) - 1]
        assert a @ (*text.get_position(), 1) == pytest.approx(0, abs=1e-12)


def test_fishers_axis_lies_along_w_and_takes_each_sample_at_a_right_angle(ax):
    w = np.array(textbook.fisher(X, T).weights, float)
    plot.boundary(reflin.fit(reflin.Fisher(), X, T), X, T, ax=ax)
    assert "Fisher's axis" in legend_of(ax)
    samples, feet = np.stack([line.get_xydata() for line in ax.lines[-len(X) :]], axis=1)
    assert samples.tolist() == X.tolist()
    assert feet @ w == pytest.approx(X @ w)
    assert (feet - X.mean(axis=0)) @ (w[1], -w[0]) == pytest.approx(np.zeros(len(X)), abs=1e-12)


@pytest.mark.parametrize("count", [3, 30, 500])
def test_bars_are_named_and_of_too_many_the_longest(ax, count):
    w = np.random.default_rng(0).normal(size=count)
    plot.weights(SimpleNamespace(weights=w, feature_names=[f"f{j}" for j in range(count)]), ax=ax)
    names = {label.get_text(): label.get_position()[0] for label in ax.get_xticklabels()}
    assert len(names) == count if count <= 30 else 20 <= len(names) <= 36
    assert f"f{np.abs(w).argmax()}" in names
    assert all(name == f"f{position - 1}" for name, position in names.items())


@pytest.mark.parametrize("kind", [np.asarray, scipy.sparse.csr_array])
def test_a_pixel_that_is_seldom_lit_does_not_outshine_the_others(ax, kind):
    pixels = np.array([[0, 0], [200, 0], [0, 0], [200, 2]], np.uint8)
    model = SimpleNamespace(weights=np.array([1.0, 50.0]), classes=[0, 1])
    [image] = plot.weights(model, kind(pixels), shape=(1, 2), ax=ax).images
    assert image.get_array()[0].tolist() == pytest.approx([100, 50 * 0.75])


def test_the_projection_marks_the_threshold(ax, model):
    assert plot.projection(model, X, NAMES, ax=ax) is ax
    assert line_named(ax, "threshold")[0, 0] == -model.bias
    assert [patch.get_data().values.sum() for patch in ax.patches] == [3, 3]


def test_three_classes_in_the_plane_and_projected(ax):
    fisher = reflin.fit(reflin.Fisher(), X, THREE)
    assert legend_of(plot.boundary(fisher, X, THREE, ax=ax)) == ["a", "b", "c"]
    ax.clear()
    drawn = plot.projection(fisher, X, THREE, ax=ax).collections[1].get_offsets()
    assert sorted(drawn.tolist()) == sorted(reflin.project(fisher, X)[2:4].tolist())


def test_weights_as_an_image_with_zero_in_the_middle_of_the_scale(ax, model):
    [image] = plot.weights(model, shape=(2, 1), ax=ax).images
    assert image.get_array().tolist() == model.weights[:, None].tolist()
    assert image.norm(0) == 0.5


def test_confusion(ax):
    predicted = ["a", "b", "b", "b", "$d", "a"]
    [image] = plot.confusion(THREE, predicted, ax=ax).images
    assert image.get_array().tolist() == confusion_matrix(THREE, predicted).tolist()
    assert (ax.get_ylabel(), ax.get_xlabel()) == ("true class", "predicted class")


@pytest.mark.parametrize("weight", [1, 0.25, Fraction(1, 3), 10**400])
def test_the_hulls_meet_at_the_witness(ax, weight):
    assert plot.hulls(XOR, XOR_LABELS, [weight] * 4, ax=ax) is ax
    assert line_named(ax, "in both hulls").tolist() == [[1, 1]]


def test_blends_of_images_and_of_features(ax):
    wide = np.tile(XOR * 100, 392).astype(np.uint8)
    [image] = plot.hulls(wide, XOR_LABELS, [1] * 4, ax=ax).images
    assert image.get_array().compressed().tolist() == [100] * 2 * 784
    ax.clear()
    plot.hulls(wide[:, :3], XOR_LABELS, [1] * 4, ax=ax)
    assert [line.get_ydata().tolist() for line in ax.lines] == [[100] * 3] * 2


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda _: plot.errors(reflin.fit(reflin.Perceptron(), X, T)), "trace=True"),
        (lambda model: plot.boundary(model, np.ones((6, 3)), NAMES), "two features"),
        (lambda model: plot.projection(model, X, T[1:]), r"labels \(n,\)"),
        (lambda model: plot.projection(model, X, T), "not one of the model's classes"),
        (lambda model: plot.weights(model, shape=(2, 2)), "do not fill"),
        (lambda _: plot.confusion([1, 2], [1]), "must both be"),
        (lambda _: plot.hulls(XOR, XOR_LABELS, [1, 2, 1, 1]), "blends of the two classes differ"),
        (lambda _: plot.hulls(XOR, XOR_LABELS, [1, 1, 0, 0]), "in each class"),
    ],
)
def test_what_cannot_be_drawn_is_refused(model, draw, message):
    with pytest.raises(ValueError, match=message):
        draw(model)


def test_no_class_looks_like_another(ax):
    labels = np.arange(30)
    _style.scatter_classes(ax, np.c_[labels, labels], labels, labels)
    assert len({tuple(dots.get_facecolor()[0]) for dots in ax.collections}) == 30
    first, eleventh = (ax.collections[k].get_paths()[0].vertices.tolist() for k in (0, 10))
    assert first != eleventh


def test_wide_sparse_data_is_drawn(ax):
    model = SimpleNamespace(weights=np.arange(50_000.0), feature_names=None)
    assert plot.weights(model, ax=ax).lines[0].get_ydata().tolist() == model.weights.tolist()
    wide = scipy.sparse.csr_array(np.pad(X, ((0, 0), (0, 30))))
    assert plot.projection(reflin.fit(reflin.Perceptron(), wide, T), wide, T, ax=ax).patches
