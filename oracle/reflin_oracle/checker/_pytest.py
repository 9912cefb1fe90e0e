"""A check as pytest tests."""

from collections.abc import Callable
from functools import cache
from typing import Any

from ._check import check, checks_for
from ._report import Report


def as_tests(implementation: Any, method: str, **options: Any) -> Callable[[str], None]:
    """One test for each check, to assign to a name that pytest collects. Takes `check`'s options.

    test_my_perceptron = reflin_oracle.as_tests(my_perceptron, "perceptron")
    """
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
