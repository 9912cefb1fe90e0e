"""The theorems, each with its proof for all data and its claims on data."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from . import _fisher_theorems as fisher
from . import _least_squares_theorems as least_squares
from . import _perceptron_theorems as perceptron
from . import _routes, _twins
from ._claims import Check, Claim, Fit
from ._general.lemma import Lemma
from ._general.rules import Rules


class Theorem(NamedTuple):
    name: str
    statement: str
    checks: Sequence[Check] = ()
    lemmas: Callable[[Rules], Iterable[Lemma]] = lambda _: ()
    notation: str = ""

    def parts(self, rules: Rules, fit: Fit, folder: Path | None = None) -> list[Iterator[Claim]]:
        """Its claims, in parts that can be run in any order. Nothing runs until it is read.

        The first is its lemmas, as Z3 judges them. Their obligations are written to the folder.
        """

        def in_general() -> Iterator[Claim]:
            for k, lemma in enumerate(self.lemmas(rules), 1):
                yield lemma.claim(folder and folder / f"{self.name}-{k:02}")

        on_data = (_or_failure("rounded", check(fit)) for check in self.checks)
        return [_or_failure("general", in_general()), *on_data]


def _or_failure(basis: str, claims: Iterator[Claim]) -> Iterator[Claim]:
    """Code that crashes, or that cannot be run on symbols, has not been shown to be right."""
    try:
        yield from (claim._replace(holds=bool(claim.holds)) for claim in claims)
    except OSError:
        raise
    except Exception as error:
        fault = f"{type(error).__name__}: {error}"
        yield Claim(basis, "the remaining claims can be checked", False, objection=fault)


THEOREMS = (
    Theorem(
        "alternative",
        "Either some a has Ya > 0, or some nonzero weights >= 0 on the samples sum them to 0.",
        [perceptron.alternative_on_data],
        perceptron.alternative,
    ),
    Theorem(
        "convergence",
        "On separable data every perceptron stops within its own bound on corrections.",
        [perceptron.convergence_on_data],
        perceptron.convergence,
        "v is a separator. A step begins with the weights a, which are p by the time that it "
        "visits y and adds rho y. There have been k corrections.",
    ),
    Theorem(
        "primal-dual",
        "The dual perceptron makes the same corrections as the primal.",
        [_twins.plainly("dual-perceptron")],
        perceptron.primal_equals_dual,
    ),
    Theorem(
        "fisher-optimal",
        "No direction has a larger J_F than Fisher's.",
        [_twins.plainly("fisher")],
        fisher.optimality,
        "S_w is invertible.",
    ),
    Theorem(
        "fisher-bayes",
        "For two Gaussians with one covariance, Fisher with the bayes threshold is the Bayes rule.",
        [fisher.equals_bayes_on_data],
        fisher.equals_bayes,
        "S_w is invertible, and g(x) = w.x + w0 is the fitted score.",
    ),
    Theorem(
        "least-squares-fisher",
        "With balanced targets, least squares is Fisher's direction, cut at the overall mean.",
        [least_squares.equals_fisher_on_data],
        least_squares.equals_fisher,
        "g(x) = w.x + w0 is the fitted score, and the classes have the sizes n+ and n-.",
    ),
    Theorem(
        "least-squares-bayes",
        "With b = 1, least squares is the best linear fit to P(+|x) - P(-|x).",
        [least_squares.approximates_bayes_on_data],
    ),
    Theorem(
        "ho-kashyap",
        "Ho-Kashyap's error is orthogonal to Y's columns and never grows, and b never falls.",
        [_twins.plainly("ho-kashyap")],
        least_squares.ho_kashyap,
        "a', b' and e' belong to the next step.",
    ),
    Theorem(
        "descent",
        "The descent contracts for rates below 2 over the largest eigenvalue of Y'Y.",
        [_twins.plainly("least-squares-descent")],
        least_squares.descent,
    ),
    Theorem(
        "gradients",
        "jax.grad of each criterion is the formula derived by hand.",
        lemmas=least_squares.gradients,
    ),
    Theorem(
        "twins",
        "Each method does what its textbook twin does, for each default, option and status.",
        _twins.CHECKS,
    ),
    Theorem(
        "routes",
        "Every back end and every way to solve does the same, on hard data too.",
        _routes.CHECKS,
    ),
)
