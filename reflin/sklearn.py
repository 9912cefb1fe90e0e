"""reflin's methods as a scikit-learn estimator. All the numerics are `reflin.fit`'s."""

import dataclasses
import numbers
import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np

import reflin
from reflin._api import batches, inputs
from reflin._api.ensembles import for_all_classes, priors_by_label, too_light
from reflin._api.rows import Rows
from reflin._api.use import class_scores, log_posterior
from reflin._core.method import Method
from reflin._core.reading import Reading
from reflin._core.state import Projection, Status
from reflin._designs.compile import device_of
from reflin._methods import DualPerceptron, Fisher, HoKashyap, LeastSquares

try:
    from sklearn.base import (
        BaseEstimator,
        ClassifierMixin,
        ClassNamePrefixFeaturesOutMixin,
        TransformerMixin,
    )
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.utils import Tags, TransformerTags
    from sklearn.utils.class_weight import compute_class_weight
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


def _check_unmasked(**arrays: Any) -> None:
    """scikit-learn's validation drops a mask, and would use what lies under it."""
    for name, values in arrays.items():
        if isinstance(values, np.ndarray) and np.ma.is_masked(values):
            raise ValueError(f"{name} has masked entries")


def _projects(estimator: "LinearClassifier") -> bool:
    return isinstance(estimator._method, Fisher) and estimator.multiclass != "ovo"


def _has_posterior(estimator: "LinearClassifier") -> bool:
    return _projects(estimator) and estimator._method.threshold == "bayes"


def _takes_batches(estimator: "LinearClassifier") -> bool:
    method = estimator._method
    if not isinstance(method, Method) or estimator.multiclass != "ovr":
        return False
    if method._direct:
        return method._needs_rows is None and estimator.bias
    return method._online and not isinstance(method, DualPerceptron)  # whose counts are by row


class LinearClassifier(
    ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, BaseEstimator
):
    """A linear discriminant. A grid search reaches the method's options as `method__rate`.

    Args:
        method: such as `reflin.Perceptron()`. The default is `reflin.Fisher()`.
        max_steps: the cap on passes over the data.
        multiclass: "ovr", "ovo", or for the perceptron "joint".
        warm_start: continue from the last fit.
        bias: False holds `intercept_` at 0.
        class_weight: a dict by label, or "balanced". It multiplies the sample weights.
        n_components: how many of Fisher's directions `transform` keeps. All by default.
    """

    # For estimators that were pickled without them.
    bias: bool = True
    class_weight: Any = None
    n_components: int | None = None
    _lists_class_weight = True

    def __init__(
        self,
        method: Method | None = None,
        *,
        max_steps: int = 1000,
        multiclass: str = "ovr",
        warm_start: bool = False,
        bias: bool = True,
        class_weight: Any = None,
        n_components: int | None = None,
    ) -> None:
        self.method = method
        self.max_steps = max_steps
        self.multiclass = multiclass
        self.warm_start = warm_start
        self.bias = bias
        self.class_weight = class_weight
        self.n_components = n_components
        # scikit-learn takes that parameter as a promise of a weighted optimum, and wants the list
        # to stay as it began. The perceptrons take no weights, and the descent may stop short.
        self._lists_class_weight = getattr(method, "_direct", True)

    @property
    def _method(self) -> Any:
        return Fisher() if self.method is None else self.method

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = super().get_params(deep)
        if self.class_weight is None and not self._lists_class_weight:
            del params["class_weight"]
        if deep and isinstance(method := self._method, Method):
            params |= {
                _OPTION + f.name: getattr(method, f.name) for f in dataclasses.fields(method)
            }
        return params

    def set_params(self, **params: Any) -> Self:
        names = [name for name in params if name.startswith(_OPTION)]
        options = {name.removeprefix(_OPTION): params.pop(name) for name in names}
        self.class_weight = params.pop("class_weight", self.class_weight)
        super().set_params(**params)
        if options and isinstance(method := self._method, Method):
            if unknown := options.keys() - {field.name for field in dataclasses.fields(method)}:
                raise ValueError(f"{method.name} has no option {sorted(unknown)}")
            if any(x is not getattr(method, name) for name, x in options.items()):
                self.method = dataclasses.replace(method, **options)
        return self

    @_WeightsIfTaken
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        start = getattr(self, "model_", None) if self.warm_start else None
        X, y = self._training_data(X, y, accept_sparse="csr", reset=start is None)
        check_classification_targets(y)
        classes, codes = inputs.distinct(y)
        weight = self._weights(sample_weight, X, classes, codes, whole=True)
        totals, model = np.bincount(codes, weight), None
        if np.count_nonzero(totals) != 1 or len(classes) == 1:
            model = reflin.fit(
                priors_by_label(self._method, classes),
                X,
                y,
                max_steps=self.max_steps,
                multiclass=self.multiclass,
                bias=self.bias,
                sample_weight=weight,
                start=start,
                feature_names=getattr(self, "feature_names_in_", None),
            )
        self._adopt(model, classes, totals)
        self._summary = None
        if model and (endings := set(np.atleast_1d(model.status)) - {Status.CONVERGED}):
            names = ", ".join(sorted(Status(status).name.lower() for status in endings))
            message = f"{self._method.name} did not converge in {self.n_iter_} steps: {names}"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    @available_if(_takes_batches)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One pass over these rows; or for least squares and Fisher, the fit to all rows so far."""
        first, method = not hasattr(self, "classes_"), self._method
        if first and classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit")
        classes = self.classes_ if classes is None else inputs.distinct(np.asarray(classes))[0]
        if not (first or np.array_equal(classes, self.classes_)):
            raise ValueError(f"classes={classes} is not the same as before: {self.classes_}")
        X, y = self._training_data(X, y, accept_sparse=not method._direct and "csr", reset=first)
        if strangers := set(y.tolist()) - set(classes.tolist()):
            raise ValueError(f"the label {strangers.pop()!r} is not among the classes {classes}")
        inputs.class_order(classes, None)
        inputs.check_options_early(method)
        codes, X = np.searchsorted(classes, y), inputs.as_matrix(X)
        weight = self._weights(sample_weight, X, classes, codes, whole=False)
        if method._direct:
            return self._with_batch(X, codes, weight, classes)
        data = Rows(X, codes, weight, [device_of()], bias=self.bias)
        model = batches.one_pass(method, data, classes, getattr(self, "model_", None))
        return self._adopt(model, classes, np.ones(len(classes)))

    def decision_function(self, X: Any) -> np.ndarray:
        """One score for two classes, else one for each class. Under "ovo" those are votes."""
        return self._apply(class_scores, X)

    def predict(self, X: Any) -> np.ndarray:
        return self._apply(reflin.predict, X)

    @available_if(_has_posterior)
    def predict_proba(self, X: Any) -> np.ndarray:
        return np.exp(self.predict_log_proba(X))

    @available_if(_has_posterior)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        return self._apply(log_posterior, X)

    def transform(self, X: Any) -> np.ndarray:
        return self._apply(reflin.project, X)[:, : self.n_components]

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> np.ndarray:
        return self.fit(X, y, **fit_params).transform(X)

    @available_if(_projects)
    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return super().get_feature_names_out(input_features)

    @property
    def _n_features_out(self) -> int:
        return self._scorer()._projection.directions[:, : self.n_components].shape[1]

    def _weights(
        self, given: Any, X: Any, classes: np.ndarray, codes: np.ndarray, whole: bool
    ) -> np.ndarray:
        method = self._method
        if not isinstance(method, Method):
            inputs.check_method(method)
        given = np.full(len(codes), given) if isinstance(given, numbers.Real) else given
        weight = inputs.as_weights(given, X, method)
        if whole and 0 < weight.sum() <= too_light(method, len(classes)):
            weight = weight * max(1, np.count_nonzero(weight) / weight.sum())
        if self.class_weight is None:
            return weight
        if not method._takes_weights:
            raise ValueError(f"{method.name} takes no weights, and so no class_weight")
        if not isinstance(self.class_weight, str):
            factors = compute_class_weight(self.class_weight, classes=classes, y=classes)
        elif self.class_weight == "balanced" and whole:
            totals = np.bincount(codes, weight)
            factors = totals.sum() / np.maximum(np.count_nonzero(totals) * totals, totals == 0)
        else:
            raise ValueError('class_weight must be a dict or, except in partial_fit, "balanced"')
        return inputs.as_weights(weight * factors[codes], X, method)

    def _with_batch(self, X: Any, codes: np.ndarray, weight: np.ndarray, classes: Any) -> Self:
        earlier, model = getattr(self, "_summary", None), None
        if earlier is None and hasattr(self, "classes_"):
            message = "fit keeps no summary of its rows, so partial_fit begins without them"
            warnings.warn(message, stacklevel=3)
        method = priors_by_label(self._method, classes)
        inputs.in_class_order(method, classes)
        total = batches.with_batch(earlier, X, codes, weight, len(classes))
        try:
            if np.count_nonzero(total.means.counts) > 1:
                model = batches.fit_so_far(method, total, classes, X.shape[1])
        except ValueError as error:  # later rows may cure it, so these must not be lost
            warnings.warn(f"so far {error}", ConvergenceWarning, stacklevel=3)
        self._adopt(model, classes, total.means.counts)
        self._summary = total
        return self

    def _adopt(self, model: Any, classes: np.ndarray, totals: np.ndarray) -> Self:
        """With no model, the heaviest class is always predicted."""
        limit, n = min(len(classes) - 1, self.n_features_in_), self.n_components
        if _projects(self) and n is not None and n not in range(1, limit + 1):
            raise ValueError(f"n_components must be from 1 to {limit}, not {n!r}")
        self.model_, self.classes_ = model, classes
        self.n_iter_ = int(np.max(model.steps)) if model else 0
        for name in ("coef_", "intercept_", "explained_variance_ratio_"):
            self.__dict__.pop(name, None)
        if model is None or model.weights is not None:
            present = totals > 0 if model else np.arange(len(totals)) == totals.argmax()
            a = for_all_classes(model, present, self.multiclass, self.n_features_in_)
            self.coef_, self.intercept_ = a[:, :-1].copy(), a[:, -1].copy()
        if model and _projects(self):
            self.explained_variance_ratio_ = reflin.summary(model).explained[:n]
        return self

    def _training_data(self, X: Any, y: Any, **checks: Any) -> tuple[Any, Any]:
        _check_unmasked(X=X, y=y)
        self._reading = Reading(seconds=True)  # as any dates are about to be counted
        return validate_data(self, X, y, **checks)

    def _scorer(self) -> Any:
        """The model that `coef_` and `intercept_` describe, even if they were edited."""
        if not hasattr(self, "coef_"):
            return self.model_
        two, d = len(self.classes_) == 2, self.n_features_in_
        view = Projection(np.zeros(d), np.zeros((d, 1)), 1.0)
        return reflin.Model(
            method=self.model_.method if self.model_ else self._method,
            classes=self.classes_,
            multiclass=None if two else getattr(self.model_, "multiclass", None) or self.multiclass,
            weights=self.coef_[0] if two else self.coef_,
            bias=np.squeeze(self.intercept_),
            status=Status.CONVERGED,
            steps=0,
            updates=0,
            _projection=self.model_._projection if self.model_ else view,
            _reading=getattr(self, "_reading", None),
        )

    def _apply(self, function: Callable[..., np.ndarray], X: Any) -> np.ndarray:
        check_is_fitted(self, "classes_")
        _check_unmasked(X=X)
        return function(self._scorer(), validate_data(self, X, accept_sparse="csr", reset=False))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags() if _projects(self) else None
        tags.input_tags.sparse = _takes_sparse(self._method)
        return tags


# Only now, since `set_output` wraps them as the class is made, and would hide the condition.
for _name in ("transform", "fit_transform"):
    setattr(LinearClassifier, _name, available_if(_projects)(getattr(LinearClassifier, _name)))


def _takes_sparse(method: Any) -> bool:
    if isinstance(method, Fisher | LeastSquares):
        amount = method.shrinkage if isinstance(method, Fisher) else method.ridge
        return isinstance(amount, numbers.Real) and float(amount) > 0
    return isinstance(method, Method) and not (isinstance(method, HoKashyap) or method._kernel)
