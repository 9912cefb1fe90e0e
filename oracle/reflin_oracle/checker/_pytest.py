"""A check as a pytest test."""

from collections.abc import Callable
from typing import Any

from ..gradient_checker._pytest import gradient_test, means_gradient
from ._check import check


def as_tests(implementation: Any, method: Any, **options: Any) -> Callable[..., None]:
    """One test that holds the whole verdict, to assign to a name that pytest collects.

    test_my_perceptron = reflin_oracle.as_tests(my_perceptron, "perceptron")

    It takes `check`'s options, and fails with the report unless the verdict is pass or variant.
    With a criterion in place of the method it takes `check_gradient`'s options.
    "perceptron" and "fisher" are both: for their gradients add `gradient=True`.
    """
    if means_gradient(method, options):
        return gradient_test(implementation, method, **options)
    import pytest

    def test() -> None:
        if not (report := check(implementation, method, **options)):
            pytest.fail(str(report), pytrace=False)

    return test
