"""A gradient check as a pytest test."""

from collections.abc import Callable, Mapping
from typing import Any

from ._check import Criterion, check_gradient
from ._loss import CRITERIA

_ALSO_METHODS = ("perceptron", "fisher")
_ALSO_OF_METHODS = {"labels", "classes", "decimals", "digits"}
_GRADIENTS_ONLY = {"gradient", *check_gradient.__kwdefaults__} - _ALSO_OF_METHODS  # type: ignore[misc]


def means_gradient(criterion: Any, options: Mapping[str, Any]) -> bool:
    """A name that is also a method's needs `gradient=True`, or an option of gradients alone."""
    if callable(criterion) or (criterion in CRITERIA and criterion not in _ALSO_METHODS):
        return True
    return not _GRADIENTS_ONLY.isdisjoint(options)


def gradient_test(
    fn: Callable[..., Any], criterion: Criterion, *, gradient: bool = True, **options: Any
) -> Callable[[], None]:
    import pytest

    if not gradient:
        raise ValueError("to check a method, leave out `gradient`")

    def test() -> None:
        if not (report := check_gradient(fn, criterion, **options)):
            pytest.fail(str(report), pytrace=False)

    return test
