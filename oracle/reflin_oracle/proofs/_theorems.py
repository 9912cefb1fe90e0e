"""The theorems, each with its executable claims."""

from . import _fisher_theorems as fisher
from . import _least_squares_theorems as least_squares
from . import _perceptron_theorems as perceptron
from ._claims import Theorem

THEOREMS = (
    Theorem(
        "alternative",
        "Either some a has Ya > 0, or some nonzero weights >= 0 on the samples sum them to 0.",
        perceptron.alternative,
    ),
    Theorem(
        "convergence",
        "On separable data every perceptron stops within its own bound on corrections.",
        perceptron.convergence,
    ),
    Theorem(
        "primal-dual",
        "The dual perceptron makes the same corrections as the primal.",
        perceptron.primal_equals_dual,
    ),
    Theorem(
        "fisher-optimal",
        "No direction has a larger J_F than Fisher's.",
        fisher.optimality,
    ),
    Theorem(
        "fisher-bayes",
        "For two Gaussians with one covariance, Fisher with the bayes threshold is the Bayes rule.",
        fisher.equals_bayes,
    ),
    Theorem(
        "least-squares-fisher",
        "With balanced targets, least squares is Fisher's direction, cut at the overall mean.",
        least_squares.equals_fisher,
    ),
    Theorem(
        "least-squares-bayes",
        "With b = 1, least squares is the best linear fit to P(+|x) - P(-|x).",
        least_squares.approximates_bayes,
    ),
    Theorem(
        "ho-kashyap",
        "Ho-Kashyap's error is orthogonal to Y's columns and never grows, and b never falls.",
        least_squares.ho_kashyap,
    ),
    Theorem(
        "descent",
        "The descent contracts for rates below 2 over the largest eigenvalue of Y'Y.",
        least_squares.descent,
    ),
)
