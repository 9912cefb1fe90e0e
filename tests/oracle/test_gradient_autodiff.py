"""Losses handed in as they are, in real JAX and real PyTorch."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from gradient_subjects import right_subjects, wrong_subjects
from reflin import criteria
from reflin_oracle import check_gradient

# What each fault in a backward pass does to (pull, dw, db, dX), and what the report must say.
FAULTS = {
    "none": (lambda pull, w, b, X: (pull * w, pull * b, pull * X), None, None),
    "cotangent ignored": (lambda pull, w, b, X: (w, b, X), "cotangent", "w"),
    "only in X": (lambda pull, w, b, X: (pull * w, pull * b, -pull * X), "sign", "X"),
    "cotangent's sign lost in b": (
        lambda pull, w, b, X: (pull * w, abs(pull) * b, pull * X),
        "cotangent",
        "b",
    ),
}
slow = pytest.mark.slow
each_fault = pytest.mark.parametrize(
    "fault", [pytest.param(name, marks=[slow] * (k > 1)) for k, name in enumerate(FAULTS)]
)


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="PyTorch is not installed: pip install torch")


def residuals(w, b, X, y):
    return X @ w + b - y


def backward(fault, pull, w, b, X, y):
    r = 2 * residuals(w, b, X, y)
    return *FAULTS[fault][0](pull, r @ X, r.sum(), r[:, None] * w), None


def assert_diagnosed(loss, fault, framework):
    report = check_gradient(loss, "squared-error", form="w,b,X,y", autodiff=framework)
    assert (report.ok, report.fault, report.wrt) == (fault == "none", *FAULTS[fault][1:])


@each_fault
def test_a_custom_vjp(fault):
    # On the host, since XLA would compile every operation anew for each shape.
    loss = jax.custom_vjp(lambda *x: jnp.asarray((residuals(*jax.device_get(x)) ** 2).sum()))
    loss.defvjp(
        lambda *x: (loss(*x), x), lambda x, pull: backward(fault, *jax.device_get((pull, *x)))
    )
    assert_diagnosed(loss, fault, "jax")


@pytest.mark.slow
@each_fault
def test_an_autograd_function(fault, torch):
    class Loss(torch.autograd.Function):
        @staticmethod
        def forward(ctx, *arguments):
            ctx.save_for_backward(*arguments)
            return (residuals(*arguments) ** 2).sum()

        @staticmethod
        def backward(ctx, pull):
            return backward(fault, pull, *ctx.saved_tensors)

    assert_diagnosed(Loss.apply, fault, "torch")


@slow
@pytest.mark.parametrize(
    ("criterion", "precision"),
    [("perceptron", "bfloat16"), ("squared-error", None), ("fisher", "float32")],
)
def test_reflins_own_criteria(criterion, precision):
    loss = jax.jit(getattr(criteria, criterion.replace("-", "_")))
    report = check_gradient(loss, criterion, autodiff="jax", precision=precision)
    assert (report.verdict, report.precision) == ("pass", precision or "float64")
    assert not jax.config.jax_enable_x64


@slow
@pytest.mark.parametrize("precision", ["float64", "float32", "float16", "bfloat16"])
def test_pytorchs_own_losses(precision, torch):
    functional, dtype = torch.nn.functional, getattr(torch, precision)

    def logistic(w, b, X, y):
        w, b, X, y = (x.to(dtype) for x in (w, b, X, y))
        return functional.binary_cross_entropy_with_logits(X @ w + b, y)

    def joint(W, b, X, y):
        scores = functional.linear(X, W, b)
        return (scores.amax(dim=1) - scores[range(len(y)), y]).sum()

    report = check_gradient(logistic, "logistic", labels="01", reduction="mean", autodiff="torch")
    assert (report.verdict, report.precision) == ("pass", precision)
    assert check_gradient(joint, "perceptron", classes=3, autodiff="torch", precision=precision)


SCORES = {"classes": 4, "form": "s,y"}


@slow
@pytest.mark.parametrize(
    ("name", "criterion", "options"),
    [
        ("cross_entropy", "softmax", SCORES),
        ("cross_entropy", "softmax", SCORES | {"precision": "bfloat16"}),
        ("cross_entropy", "softmax", SCORES | {"labels": "one-hot", "precision": "float32"}),
        ("multi_margin_loss", "multiclass-hinge", SCORES | {"scale": 1 / 4}),
        ("binary_cross_entropy_with_logits", "logistic", {"form": "s,y,weight", "labels": "01"}),
    ],
)
def test_pytorchs_losses_on_scores_as_they_are(name, criterion, options, torch):
    loss = getattr(torch.nn.functional, name)
    assert check_gradient(loss, criterion, reduction="mean", autodiff="torch", **options)


@slow
def test_rounding_may_reach_across_a_bump_in_the_slopes(torch):
    def brier(s, y):
        return ((s.softmax(1) - torch.nn.functional.one_hot(y, 4)) ** 2).sum()

    def term(s, y):
        return ((np.exp(s) / np.exp(s).sum() - np.eye(4)[y]) ** 2).sum()

    assert check_gradient(brier, term, autodiff="torch", precision="bfloat16", **SCORES)


@slow
def test_pytorchs_softplus_may_become_a_line(torch):
    def loss(w, b, X, y):
        return torch.nn.functional.softplus(-y * (X @ w + b)).sum()

    report = check_gradient(loss, "logistic", autodiff="torch")
    assert (report.verdict, report.precision) == ("pass", "float64")


@slow
@pytest.mark.parametrize(
    ("name", "criterion", "options"),
    [
        ("softmax_cross_entropy_with_integer_labels", "softmax", SCORES),
        ("multiclass_hinge_loss", "crammer-singer", SCORES),
        ("hinge_loss", "hinge", {"form": "s,y", "reduction": "mean"}),
    ],
)
def test_optaxs_losses_as_they_are(name, criterion, options):
    assert check_gradient(
        jax.jit(getattr(optax.losses, name)), criterion, autodiff="jax", **options
    )


# The gradient in the scores, from the posteriors p, the one-hot labels and each term's cotangent.
SOFTMAX_FAULTS = {
    None: lambda p, hot, pull: pull * (p - hot),
    "factor": lambda p, hot, pull: pull * (p - hot) / len(p),
    "coordinates": lambda p, hot, pull: pull[0] * (p - hot),
    "cotangent": lambda p, hot, pull: np.sign(pull[0]) * pull * (p - hot),
    "not finite": lambda p, hot, pull: pull * p * (1 - hot / p),
}


def cross_entropies(s, y):
    return np.logaddexp.reduce(s, axis=1) - s[range(len(y)), y]


def softmax_backward(fault, pull, s, y):
    p = np.exp(s - np.logaddexp.reduce(s, axis=1)[:, None])
    return SOFTMAX_FAULTS[fault](p, np.eye(s.shape[1])[y], pull[:, None])


@slow
@pytest.mark.parametrize("fault", SOFTMAX_FAULTS)
def test_a_custom_vjp_of_the_softmax(fault):
    loss = jax.custom_vjp(lambda *x: jnp.asarray(cross_entropies(*jax.device_get(x))))
    loss.defvjp(
        lambda *x: (loss(*x), x),
        lambda x, pull: (softmax_backward(fault, *jax.device_get((pull, *x))), None),
    )
    report = check_gradient(loss, "softmax", autodiff="jax", **SCORES)
    assert (report.ok, report.fault) == (not fault, fault)


@slow
@pytest.mark.parametrize("fault", SOFTMAX_FAULTS)
def test_an_autograd_function_of_the_softmax(fault, torch):
    class Loss(torch.autograd.Function):
        @staticmethod
        def forward(ctx, s, y):
            ctx.arguments = s.numpy(), y.numpy()
            return torch.tensor(cross_entropies(*ctx.arguments))

        @staticmethod
        def backward(ctx, pull):
            return torch.tensor(softmax_backward(fault, pull.numpy(), *ctx.arguments)), None

    report = check_gradient(Loss.apply, "softmax", autodiff="torch", **SCORES)
    assert (report.ok, report.fault) == (not fault, fault)


@slow
def test_what_is_wrong_with_a_loss_is_named(torch):
    def check(loss):
        return check_gradient(loss, "hinge", autodiff="torch")

    def hinge(w, b, X, y):
        return torch.relu(1 - y * (X @ w + b))

    assert check(lambda *x: hinge(*x).sum() + 1).fault == "value"
    assert check(lambda w, b, X, y: hinge(w, b, X.detach(), y).sum()).declare == {"wrt": "w,b"}
    assert check(lambda X, y, w, b: hinge(w, b, X, y).mean()).declare == {
        "form": "X,y,w,b",
        "reduction": "mean",
    }
    assert "not shape (7,)" in check(hinge).message
    only_float32 = check(lambda w, b, X, y: hinge(w @ torch.eye(len(w)), b, X, y).sum())
    assert (only_float32.verdict, only_float32.precision) == ("pass", "float32")


@slow
@pytest.mark.parametrize("framework", ["jax", "torch"])
def test_generated_backward_passes(framework, request):
    if framework == "torch":
        request.getfixturevalue("torch")
    for subjects, verdict in (right_subjects, "pass"), (wrong_subjects, "bug"):
        for subject in itertools.islice(subjects(2, [framework]), 2):
            assert subject.check().verdict == verdict, subject
