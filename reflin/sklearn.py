"""reflin's methods as a scikit-learn estimator. All the numerics are `reflin.fit`'s."""

import dataclasses
import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np

import reflin
from reflin._api.use import class_scores
from reflin._core.method import Method
from reflin._core.state import Status
from reflin._methods import Fisher

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.utils import Tags, TransformerTags
    from sklearn.utils.metaestimators import available_if
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        'reflin.sklearn needs scikit-learn; in a clone of reflin, run: pip install ".[sklearn]"'
    ) from error

__all__ = ["LinearClassifier"]

_OPTION = "method__"


class _WeightsIfTaken:
    """Shows `fit`'s sample_weight only if the method takes it: ensembles read the signature."""

    def __init__(self, fit: Callable[..., Any]) -> None:
        self._fit = fit

    def __get__(self, estimator: "LinearClassifier | None", owner: type) -> Callable[..., Any]:
        if estimator is None or getattr(estimator._method, "_takes_weights", False):
            return self._fit.__get__(estimator, owner)

        def fit(X: Any, y: Any) -> Any:
            return self._fit(estimator, X, y)

        return fit


def _projects(estimator: "LinearClassifier") -> bool:
    return isinstance(estimator._method, Fisher) and estimator.multiclass != "ovo"


def _has_posterior(estimator: "LinearClassifier") -> bool:
    return _projects(estimator) and estimator._method.threshold == "bayes"


class LinearClassifier(ClassifierMixin, BaseEstimator):
    """A linear discriminant. A grid search reaches the method's options as `method__rate`.

    Args:
        method: such as `reflin.Perceptron()`. The default is `reflin.Fisher()`.
        max_steps: the cap on passes over the data.
        multiclass: "ovr" or "ovo".
        warm_start: continue from the last fit.
    """

    def __init__(
        self,
        method: Method | None = None,
        *,
        max_steps: int = 1000,
        multiclass: str = "ovr",
        warm_start: bool = False,
    ) -> None:
        self.method = method
        self.max_steps = max_steps
        self.multiclass = multiclass
        self.warm_start = warm_start

    @property
    def _method(self) -> Any:
        return Fisher() if self.method is None else self.method

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        options = vars(self.method) if deep and isinstance(self.method, Method) else {}
        return super().get_params(deep) | {_OPTION + name: x for name, x in options.items()}

    def set_params(self, **params: Any) -> Self:
        names = [name for name in params if name.startswith(_OPTION)]
        options = {name.removeprefix(_OPTION): params.pop(name) for name in names}
        super().set_params(**params)
        if options and isinstance(self._method, Method):
            if unknown := options.keys() - vars(self._method).keys():
                raise ValueError(f"{self._method.name} has no option {sorted(unknown)}")
            self.method = dataclasses.replace(self._method, **options)
        return self

    @_WeightsIfTaken
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        start = getattr(self, "model_", None) if self.warm_start else None
        X, y = validate_data(self, X, y, reset=start is None)
        check_classification_targets(y)
        self.model_: reflin.Model = reflin.fit(
            self._method,
            X,
            y,
            max_steps=self.max_steps,
            multiclass=self.multiclass,
            sample_weight=sample_weight,
            start=start,
        )
        self.classes_ = self.model_.classes
        self.coef_ = np.atleast_2d(self.model_.weights)
        self.intercept_ = np.atleast_1d(self.model_.bias)
        self.n_iter_ = int(np.max(self.model_.steps))
        if endings := set(np.atleast_1d(self.model_.status)) - {Status.CONVERGED}:
            names = ", ".join(sorted(Status(status).name.lower() for status in endings))
            message = f"{self._method.name} did not converge in {self.n_iter_} steps: {names}"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """One score for two classes, else one for each class. Under "ovo" those are votes."""
        return self._apply(class_scores, X)

    def predict(self, X: Any) -> np.ndarray:
        return self._apply(reflin.predict, X)

    @available_if(_has_posterior)
    def predict_proba(self, X: Any) -> np.ndarray:
        return self._apply(reflin.posterior, X)

    @available_if(_projects)
    def transform(self, X: Any) -> np.ndarray:
        return self._apply(reflin.project, X)

    @available_if(_projects)
    def fit_transform(self, X: Any, y: Any, **fit_params: Any) -> np.ndarray:
        return self.fit(X, y, **fit_params).transform(X)

    def _apply(self, function: Callable[..., np.ndarray], X: Any) -> np.ndarray:
        check_is_fitted(self)
        return function(self.model_, validate_data(self, X, reset=False))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags() if _projects(self) else None
        return tags
