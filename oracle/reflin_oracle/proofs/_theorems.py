"""The theorems, each with its proof for all data and its claims on data."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from . import _fisher_theorems as fisher
from . import _least_squares_theorems as least_squares
from . import _perceptron_theorems as perceptron
from . import _routes, _twins
from ._claims import Check, Claim, Fit
from ._general import fisher as general_fisher
from ._general import least_squares as general_least_squares
from ._general import perceptrons as general_perceptron
from ._general.lemma import Lemma, objection
from ._general.rules import Rules
from ._least_squares_theorems import Criterion


class Theorem(NamedTuple):
    name: str
    statement: str
    checks: Sequence[Check] = ()
    lemmas: Callable[[Rules], Iterable[Lemma]] = lambda _: ()
    notation: str = ""
    of_criteria: Sequence[Callable[[Criterion], Iterator[Claim]]] = ()

    def parts(
        self, rules: Rules, fit: Fit, criterion: Criterion, folder: Path | None = None
    ) -> list[Iterator[Claim]]:
        """Its claims, in parts that can be run in any order. Nothing runs until it is read."""
        on_data = [*(x(fit) for x in self.checks), *(x(criterion) for x in self.of_criteria)]
        return [self.in_general(rules, folder), *(_or_failure("rounded", x) for x in on_data)]

    def in_general(self, rules: Rules, folder: Path | None = None) -> Iterator[Claim]:
        """The lemmas, as Z3 judges them. Their obligations are written to the folder."""
        return _or_failure("general", self._judged(rules, folder))

    def _judged(self, rules: Rules, folder: Path | None) -> Iterator[Claim]:
        for k, lemma in enumerate(self.lemmas(rules), 1):
            obligations = list(lemma.obligations())
            if folder is not None:
                for name, _, _, script in obligations:
                    (folder / f"{self.name}-{k:02}-{name}.smt2").write_text(script, "utf-8")
            fault = next(filter(None, map(objection, obligations)), None)
            words = tuple(lemma.premises), tuple(lemma.conclusions)
            yield Claim("general", lemma.text, fault is None, *words, fault)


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
        [perceptron.alternative],
        general_perceptron.alternative,
    ),
    Theorem(
        "convergence",
        "On separable data every perceptron stops within its own bound on corrections.",
        [perceptron.convergence],
        general_perceptron.convergence,
        "v is a separator. A step begins with the weights a, which are p by the time that it "
        "visits y and adds rho y. There have been k corrections.",
    ),
    Theorem(
        "primal-dual",
        "The dual perceptron makes the same corrections as the primal.",
        [perceptron.primal_equals_dual],
        general_perceptron.primal_equals_dual,
    ),
    Theorem(
        "fisher-optimal",
        "No direction has a larger J_F than Fisher's.",
        [fisher.optimality],
        general_fisher.optimality,
        "S_w is invertible.",
    ),
    Theorem(
        "fisher-bayes",
        "For two Gaussians with one covariance, Fisher with the bayes threshold is the Bayes rule.",
        [fisher.equals_bayes],
        general_fisher.equals_bayes,
        "S_w is invertible, and g(x) = w.x + w0 is the fitted score.",
    ),
    Theorem(
        "least-squares-fisher",
        "With balanced targets, least squares is Fisher's direction, cut at the overall mean.",
        [least_squares.equals_fisher],
        general_least_squares.equals_fisher,
        "g(x) = w.x + w0 is the fitted score, and the classes have the sizes n+ and n-.",
    ),
    Theorem(
        "least-squares-bayes",
        "With b = 1, least squares is the best linear fit to P(+|x) - P(-|x).",
        [least_squares.approximates_bayes],
    ),
    Theorem(
        "ho-kashyap",
        "Ho-Kashyap's error is orthogonal to Y's columns and never grows, and b never falls.",
        [least_squares.ho_kashyap],
        general_least_squares.ho_kashyap,
        "a', b' and e' belong to the next step.",
    ),
    Theorem(
        "descent",
        "The descent contracts for rates below 2 over the largest eigenvalue of Y'Y.",
        [least_squares.descent],
        general_least_squares.descent,
    ),
    Theorem(
        "gradients",
        "jax.grad of each criterion is the formula derived by hand.",
        lemmas=general_least_squares.gradients,
        of_criteria=[least_squares.criteria],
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
