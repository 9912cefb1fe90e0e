"""A check as pytest tests."""

from collections.abc import Callable
from functools import cache
from typing import Any

from ..gradient_checker._pytest import gradient_test, means_gradient
from ._check import check, checks_for
from ._report import Report


def as_tests(implementation: Any, method: Any, **options: Any) -> Callable[..., None]:
    """One test for each check, to assign to a name that pytest collects. Takes `check`'s options.

    test_my_perceptron = reflin_oracle.as_tests(my_perceptron, "perceptron")

    With a criterion in place of the method it is one test, and takes `check_gradient`'s options.
    "perceptron" and "fisher" are both: for their gradients add `gradient=True`.
    """
    if means_gradient(method, options):
        return gradient_test(implementation, method, **options)
    import pytest

    strict = bool(options.get("require")) or options.get("like") is not None

    @cache
    def report() -> Report:
        return check(implementation, method, **options)

    @pytest.mark.parametrize("name", checks_for(method, strict=strict))
    def test(name: str) -> None:
        outcome = next(c for c in report().checks if c.name == name)
        if report().verdict == "inconclusive" and name == "answers":
            pytest.fail(str(report()), pytrace=False)
        if outcome.outcome == "skipped":
            pytest.skip(outcome.detail)
        for bug in report().bugs:
            if bug.check == name:
                pytest.fail(str(bug), pytrace=False)

    return test
