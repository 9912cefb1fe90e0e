import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reflin import criteria
from reflin_oracle import check_gradient, gradients


def perceptron(a, Y):
    return -Y[Y @ a <= 0].sum(axis=0)


def squared_error(a, Y, b):
    return 2 * Y.T @ (Y @ a - b)


def fisher(w, S_b, S_w):
    return 2 * (S_b @ w - (w @ S_b @ w) / (w @ S_w @ w) * (S_w @ w)) / (w @ S_w @ w)


RIGHT = {"perceptron": perceptron, "squared-error": squared_error, "fisher": fisher}
each_criterion = pytest.mark.parametrize("criterion", RIGHT)


def in_float32(fn):
    return lambda *arguments: fn(*(x.astype(np.float32) for x in arguments))


@given(st.integers(0, 10**6))
def test_the_hand_derived_gradients_equal_jax_grad(seed):
    rng = np.random.default_rng(seed)
    # Small integers give many ties, and J_p and J_s are then exact in floats.
    a, Y, b = (
        rng.integers(-1, 2, 3) * 1.0,
        rng.integers(-2, 3, (6, 3)) * 1.0,
        rng.integers(1, 4, 6) * 1.0,
    )
    w, delta, S_w = rng.normal(size=3), rng.normal(size=3), Y.T @ Y + np.eye(3)
    S_b = np.outer(delta, delta)
    with jax.enable_x64(True):
        assert tuple(jax.grad(criteria.perceptron)(a, Y).tolist()) == gradients.perceptron(a, Y)
        in_a, in_b = jax.grad(criteria.squared_error, (0, 2))(a, Y, b)
        in_w = jax.grad(criteria.fisher)(w, S_b, S_w)
    assert tuple(in_a.tolist()) == gradients.squared_error(a, Y, b)
    assert tuple(in_b.tolist()) == gradients.squared_error_in_b(a, Y, b)
    assert in_w.tolist() == pytest.approx(gradients.fisher(w, S_b, S_w), rel=1e-10, abs=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("criterion", "wrt"),
    [("perceptron", "a"), ("squared-error", "a"), ("squared-error", "b"), ("fisher", "w")],
)
def test_reflins_own_gradients_pass_in_float32(criterion, wrt):
    function = getattr(criteria, criterion.replace("-", "_"))
    gradient = in_float32(jax.jit(jax.grad(function, 2 if wrt == "b" else 0)))
    assert check_gradient(gradient, criterion, wrt=wrt).verdict == "pass"


@each_criterion
def test_right_gradients_pass_in_any_form(criterion):
    right = RIGHT[criterion]

    def overwrites_its_input(*arguments):
        answer = right(*arguments)
        arguments[0][:] = 0
        return answer

    forms = [right, in_float32(right), overwrites_its_input, lambda *x: right(*x)[:, None]]
    for form in [*forms, lambda *x: in_float32(right)(*x).tolist(), right]:
        assert check_gradient(form, criterion).verdict == "pass"


def test_a_python_sum_over_no_mistakes_passes():
    report = check_gradient(lambda a, Y: -sum(y for y in Y if y @ a <= 0), "perceptron")
    assert report.verdict == "pass"


def test_large_random_data_raises_no_false_alarm():
    rng = np.random.default_rng(0)
    Y, a = rng.integers(0, 256, (200, 785)) * rng.choice([-1, 1], (200, 1)), rng.normal(size=785)
    assert check_gradient(in_float32(perceptron), "perceptron", at=[(a, Y)]).verdict == "pass"
    at = [(a, Y, np.ones(200))]
    assert check_gradient(in_float32(squared_error), "squared-error", at=at).verdict == "pass"


def test_a_score_that_float32_rounds_to_the_other_side_is_allowed():
    at = [([1 + 2**-30, -1], [[1, 1], [2, -1]])]
    assert check_gradient(in_float32(perceptron), "perceptron", at=at).verdict == "pass"


def test_any_subgradient_passes_at_a_kink():
    rng = np.random.default_rng(0)

    def random_shares(a, Y):
        return -np.where(Y @ a == 0, rng.random(len(Y)), Y @ a < 0) @ Y

    half = jax.jit(jax.grad(lambda a, Y: jnp.maximum(-Y @ a, 0).sum()))
    for fn in random_shares, half:
        assert str(check_gradient(fn, "perceptron")).endswith("points.")
    report = check_gradient(lambda a, Y: -Y[Y @ a < 0].sum(axis=0), "perceptron")
    assert report.verdict == "pass"
    assert "never moves" in report.message


@pytest.mark.parametrize("share", [-0.25, 1.001, 2])
def test_a_share_outside_0_to_1_fails_at_a_kink(share):
    report = check_gradient(lambda a, Y: -np.where(Y @ a == 0, share, Y @ a < 0) @ Y, "perceptron")
    assert (report.verdict, report.fault) == ("bug", "kink")


@each_criterion
@pytest.mark.parametrize(
    ("factor", "fault", "words"),
    [
        (-1, "sign", "wrong sign"),
        (0.5, "factor", "1/2 times"),
        (-2, "factor", "wrong sign"),
        (1.001, "factor", "1.001 times"),
        (0, "factor", "0 times"),
    ],
)
def test_a_wrong_sign_or_factor_is_named(criterion, factor, fault, words):
    report = check_gradient(lambda *x: factor * in_float32(RIGHT[criterion])(*x), criterion)
    assert (report.verdict, report.fault, report.factor) == ("bug", fault, factor)
    assert words in report.message


def test_harmless_points_do_not_hide_a_bug():
    Y, a = np.array([[1.0, 1], [1, -1]]), np.array([1.0, 0])  # separating, and the optimum of J_s
    assert check_gradient(lambda *x: -perceptron(*x), "perceptron", at=[(a, Y)]).fault == "sign"
    report = check_gradient(lambda *x: squared_error(*x) / 2, "squared-error", at=[(a, Y, Y @ a)])
    assert report.factor == 0.5


def test_a_mean_or_a_changing_factor_is_named():
    report = check_gradient(lambda a, Y, b: squared_error(a, Y, b) / len(Y), "squared-error")
    assert "not a mean" in report.message
    report = check_gradient(lambda w, B, W: fisher(w, B, W) * (w @ W @ w), "fisher")
    assert "changes with the point" in report.message


@each_criterion
def test_the_coordinates_that_differ_are_named(criterion):
    def wrong(*arguments):
        gradient = RIGHT[criterion](*arguments)
        gradient[[1, 3]] *= 1.01
        return gradient

    report = check_gradient(wrong, criterion)
    assert (report.fault, report.coordinates) == ("coordinates", (1, 3))
    assert not np.allclose(wrong(*report.arguments), RIGHT[criterion](*report.arguments))


@pytest.mark.parametrize(
    ("fn", "words"),
    [
        (lambda a, Y: np.r_[perceptron(a, Y)[:-1], 0], "the bias"),
        (lambda a, Y: -Y[Y @ a <= 1e-3].sum(axis=0), "differ"),
        (lambda a, Y: perceptron(a, np.unique(Y, axis=0)), "repeated samples"),
        (lambda a, Y: perceptron(a, Y) + (0 if a.any() else np.nan), "NaN or infinite at a = 0"),
        (lambda a, Y: -np.stack([y for y in Y if y @ a <= 0]).sum(axis=0), "a separating point"),
    ],
)
def test_bugs_that_show_only_in_places(fn, words):
    report = check_gradient(fn, "perceptron")
    assert report.verdict == "bug"
    assert words in report.message


@pytest.mark.parametrize("fn", [lambda a: a, lambda a, Y: None, lambda a, Y: 1 + a @ a])
def test_no_answer_is_no_verdict(fn):
    assert check_gradient(fn, "perceptron").verdict == "inconclusive"


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="criterion must be"):
        check_gradient(perceptron, "hinj")
    with pytest.raises(ValueError, match="wrt must be"):
        check_gradient(perceptron, "perceptron", wrt="b")
    with pytest.raises(ValueError, match="2 arrays"):
        check_gradient(perceptron, "perceptron", at=[([1],)])
    with pytest.raises(ValueError, match="no gradient"):
        gradients.fisher([1], [[1]], [[0]])
