"""reflin's methods as a scikit-learn estimator. All the numerics are `reflin.fit`'s."""

import dataclasses
import numbers
import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np

import reflin
from reflin import _migrations
from reflin._api import batches, ensembles, frames, inputs
from reflin._api.host import fit_rows
from reflin._api.model import Run
from reflin._api.rows import Rows
from reflin._api.run import Runner
from reflin._api.use import class_scores, log_posterior
from reflin._core.method import Method
from reflin._core.reading import Reading
from reflin._core.state import Projection, Status
from reflin._methods import DualPerceptron, Fisher
from reflin._runtime.compile import device_of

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
_MAX_SUMMARISED = 2048  # features, up to which `fit` keeps a d × d summary for `partial_fit`


class _WeightsIfTaken:
    """Shows `fit`'s sample_weight only if the method takes it: ensembles read the signature."""

    def __init__(self, fit: Callable[..., Any]) -> None:
        self._fit = fit

    def __get__(self, estimator: "LinearClassifier | None", owner: type) -> Callable[..., Any]:
        if estimator is None or _takes(estimator, "weights"):
            return self._fit.__get__(estimator, owner)

        def fit(X: Any, y: Any) -> Any:
            return self._fit(estimator, X, y)

        return fit


def _check_unmasked(**arrays: Any) -> None:
    """scikit-learn's validation drops a mask, and would use what lies under it."""
    for name, values in arrays.items():
        if isinstance(values, np.ndarray) and np.ma.is_masked(values):
            raise ValueError(f"{name} has masked entries")


def _takes(estimator: "LinearClassifier", what: str) -> bool:
    method = estimator._method
    return isinstance(method, Method) and getattr(method._limits, what) is None


def _projects(estimator: "LinearClassifier") -> bool:
    return isinstance(estimator._method, Fisher) and estimator.multiclass != "ovo"


def _has_posterior(estimator: "LinearClassifier") -> bool:
    return _projects(estimator) and estimator._method.threshold == "bayes"


def _takes_batches(estimator: "LinearClassifier") -> bool:
    if estimator.multiclass != "ovr" or estimator.standardise:
        return False
    if isinstance(estimator._method, DualPerceptron):  # whose counts are by row
        return False
    return _takes(estimator, "update") or (_takes(estimator, "stream") and estimator.bias)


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
        standardise: fit to columns with mean 0 and variance 1. `coef_` takes raw data.
        class_weight: a dict by label, or "balanced". It multiplies the sample weights, and makes
            Fisher's default threshold "bayes".
        n_components: how many of Fisher's directions `transform` keeps. All by default.
    """

    def __init__(
        self,
        method: Method | None = None,
        *,
        max_steps: int = 1000,
        multiclass: str = "ovr",
        warm_start: bool = False,
        bias: bool = True,
        standardise: bool = False,
        class_weight: Any = None,
        n_components: int | None = None,
    ) -> None:
        self.method = method
        self.max_steps = max_steps
        self.multiclass = multiclass
        self.warm_start = warm_start
        self.bias = bias
        self.standardise = standardise
        self.class_weight = class_weight
        self.n_components = n_components
        # scikit-learn takes that parameter as a promise of a weighted optimum, and wants the list
        # to stay as it began. The perceptrons take no weights, and the descent may stop short.
        self._lists_class_weight = getattr(method, "_direct", True)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_format": 1}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        super().__setstate__(
            state if state.pop("_format", 0) else _migrations.pickled_estimator(state)
        )

    @property
    def _chosen(self) -> Any:
        return Fisher() if self.method is None else self.method

    @property
    def _method(self) -> Any:
        unweighted = self.class_weight is None
        return self._chosen if unweighted else ensembles.under_class_weights(self._chosen)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = super().get_params(deep)
        if self.class_weight is None and not self._lists_class_weight:
            del params["class_weight"]
        if deep and isinstance(method := self._chosen, Method):
            params |= {
                _OPTION + f.name: getattr(method, f.name) for f in dataclasses.fields(method)
            }
        return params

    def set_params(self, **params: Any) -> Self:
        names = [name for name in params if name.startswith(_OPTION)]
        options = {name.removeprefix(_OPTION): params.pop(name) for name in names}
        self.class_weight = params.pop("class_weight", self.class_weight)
        super().set_params(**params)
        if options and isinstance(method := self._chosen, Method):
            if unknown := options.keys() - {field.name for field in dataclasses.fields(method)}:
                raise ValueError(f"{method.name} has no option {sorted(unknown)}")
            if any(x is not getattr(method, name) for name, x in options.items()):
                self.method = dataclasses.replace(method, **options)
        return self

    @_WeightsIfTaken
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        goes_on = self.warm_start and hasattr(self, "classes_")
        if not goes_on:  # the old weights must not meet the new columns
            self._refusal: str | None = "the last call of fit failed"
        X, y = self._training_data(X, y, accept_sparse="csr", reset=not goes_on)
        check_classification_targets(y)
        classes, codes = inputs.distinct(y)
        weight, tally = self._weights(sample_weight, X, classes, codes, None)
        totals, model, summary = np.bincount(codes, weight), None, None
        if np.count_nonzero(totals) != 1 or len(classes) == 1:
            model = reflin.fit(
                ensembles.priors_by_label(self._method, classes),
                X,
                y,
                max_steps=self.max_steps,
                multiclass=self.multiclass,
                bias=self.bias,
                standardise=self.standardise,
                sample_weight=weight * tally.scale,
                start=self._start() if goes_on else None,
                feature_names=getattr(self, "feature_names_in_", None),
            )
        is_summarised = not inputs.is_sparse(X) and X.shape[1] <= _MAX_SUMMARISED
        if is_summarised and _takes_batches(self) and self._method._direct:
            summary = batches.with_batch(None, self._rows(X, codes, weight, classes))
        self._adopt(model, classes, totals, tally, summary)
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
        codes, earlier = np.searchsorted(classes, y), getattr(self, "_tally", ())
        weight, tally = self._weights(sample_weight, X, classes, codes, earlier)
        if not weight.any():
            return self._adopt(None, classes, np.zeros(len(classes)), tally) if first else self
        if method._direct:
            return self._with_batch(self._rows(X, codes, weight, classes), classes, tally)
        data = self._rows(X, codes, weight * tally.scale, classes)
        start = None if first else self._start()
        if start and len(start.classes) < len(classes):
            raise ValueError("fit gave some class no weight, so partial_fit cannot go on from it")
        model = fit_rows(method._detached(), data, classes, "ovr", start, Runner(), is_batch=True)
        return self._adopt(model, classes, np.ones(len(classes)), tally)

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
        """Fisher's projection, centred, with unit variance within the classes."""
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
        self, given: Any, X: Any, classes: np.ndarray, codes: np.ndarray, earlier: tuple | None
    ) -> tuple[np.ndarray, ensembles.Tally]:
        """Before they are scaled. For a batch, `earlier` is the tally so far."""
        method, factors = self._method, np.ones(len(classes))
        inputs.check_method(method)
        given = np.full(len(codes), given) if isinstance(given, numbers.Real) else given
        given = inputs.as_weights(given, X, method)
        if self.class_weight is not None:
            ensembles.check_class_weight(method, self.class_weight)
        if not isinstance(self.class_weight, str):
            factors = compute_class_weight(self.class_weight, classes=classes, y=classes)
        elif self.class_weight == "balanced" and earlier is None:
            totals = np.bincount(codes, given)
            factors = totals.sum() / np.maximum(np.count_nonzero(totals) * totals, totals == 0)
        else:
            raise ValueError('class_weight must be a dict or, except in partial_fit, "balanced"')
        weight = inputs.as_weights(given * factors[codes], X, method)
        return weight, ensembles.Tally(*earlier or ()).plus(given, weight)

    def _rows(self, X: Any, codes: np.ndarray, weight: np.ndarray, classes: np.ndarray) -> Rows:
        return Rows(inputs.as_matrix(X), codes, len(classes), weight, [device_of()], bias=self.bias)

    def _edits(self) -> np.ndarray | None:
        """The rows (w, w0) that `coef_` and `intercept_` hold, if they are not the model's."""
        if self.model_ is None or self.model_.weights is None:
            return None
        a, own = np.column_stack([np.atleast_2d(self.coef_), self.intercept_]), self._fitted
        return None if np.array_equal(a, own) else a

    @property
    def _fitted(self) -> np.ndarray:
        present = np.isin(self.classes_, self.model_.classes)
        multiclass = self.model_.multiclass or self.multiclass
        return ensembles.for_all_classes(self.model_, present, multiclass, self.n_features_in_)

    def _start(self) -> Any:
        """What has been learned, with any edits. These keep the counters, and begin a new path."""
        if (a := self._edits()) is None or self._method._direct:
            return self.model_
        if len(self.model_.classes) < len(self.classes_):
            raise ValueError("fit gave some class no weight, so an edited coef_ cannot go on")
        a = a[0] if len(self.classes_) == 2 else a
        return dataclasses.replace(self.model_, weights=a[..., :-1], bias=a[..., -1], _run=Run())

    def _with_batch(self, data: Rows, classes: np.ndarray, tally: ensembles.Tally) -> Self:
        earlier, model = getattr(self, "_summary", None), None
        if earlier is None and getattr(self, "model_", None):
            raise ValueError(
                "partial_fit cannot go on, because the last fit kept no summary of its rows: it "
                f"was on sparse data or over {_MAX_SUMMARISED:,} features, with other options, or "
                "by an older reflin. Give all the rows to partial_fit"
            )
        if earlier is not None and self._edits() is not None:
            raise ValueError(
                f"{self._method.name} is solved anew, which would lose the edit to coef_"
            )
        method = ensembles.priors_by_label(self._method, classes)
        inputs.in_class_order(method, classes)
        total = batches.with_batch(earlier, data)
        try:
            if np.count_nonzero(total[0]) > 1:
                model = batches.fit_so_far(method, total, tally.scale, classes, data.X.shape[1])
        except ValueError as error:  # later rows may cure it, so these must not be lost
            self._adopt(None, classes, total[0], tally, total)
            self._refusal = f"so far {error}"
            return self
        return self._adopt(model, classes, total[0], tally, total)

    def _adopt(
        self, model: Any, classes: np.ndarray, totals: np.ndarray, tally: tuple, summary: Any = None
    ) -> Self:
        """With no model, the one class that has rows is always predicted."""
        limit, n = min(len(classes) - 1, self.n_features_in_), self.n_components
        if _projects(self) and n is not None and n not in range(1, limit + 1):
            raise ValueError(f"n_components must be from 1 to {limit}, not {n!r}")
        if model and Status.DIVERGED in np.atleast_1d(model.status):
            raise ValueError(f"{model.method.name} diverged. Lower its rate, or standardise X")
        self.model_, self.classes_ = model, classes
        self._tally, self._summary, self._view = tuple(tally), summary, None
        self._refusal = None if totals.any() else "no row has had any weight so far"
        self.n_iter_ = int(np.max(model.steps)) if model else 0
        for name in ("coef_", "intercept_", "explained_variance_ratio_"):
            self.__dict__.pop(name, None)
        if model is None or model.weights is not None:
            present = totals > 0 if model else np.arange(len(totals)) == totals.argmax()
            a = ensembles.for_all_classes(model, present, self.multiclass, self.n_features_in_)
            self.coef_, self.intercept_ = a[:, :-1].copy(), a[:, -1].copy()
        if model and _projects(self):
            found, two = reflin.summary(model), len(model.classes) == 2
            self._view = (
                (found.priors @ found.means if two else model._projection.centre),
                found.loadings,
            )
            self.explained_variance_ratio_ = found.explained[:n]
        return self

    def _training_data(self, X: Any, y: Any, reset: bool, **checks: Any) -> tuple[Any, Any]:
        _check_unmasked(X=X, y=y)
        names = frames.column_names(X)
        reading = frames.reading_of(X, names) or Reading()
        checked = validate_data(self, X, y, reset=reset, **checks)
        if reset:
            self._columns = names, reading.names, reading.seconds
        self._check_columns(X)
        return checked

    def _check_columns(self, X: Any) -> None:
        """scikit-learn compares only names that are text, and knows nothing of units of time."""
        features, names, seconds = self._columns
        frames.check_order(X, features or names, seconds)

    def _scorer(self) -> Any:
        """The model that `coef_` and `intercept_` describe, even if they were edited."""
        if not hasattr(self, "coef_"):
            return dataclasses.replace(self.model_, _reading=Reading(seconds=True))
        two, d = len(self.classes_) == 2, self.n_features_in_
        view = self._view or (np.zeros(d), np.zeros((d, 1)))
        odds_scale = getattr(self.model_ and self.model_._projection, "odds_scale", 1.0)
        return reflin.Model(
            method=self.model_.method if self.model_ else self._method,
            classes=self.classes_,
            multiclass=None if two else getattr(self.model_, "multiclass", None) or self.multiclass,
            weights=self.coef_[0] if two else self.coef_,
            bias=np.squeeze(self.intercept_),
            status=Status.CONVERGED,
            steps=0,
            updates=0,
            _projection=Projection(view[0], view[1], odds_scale),
            _reading=Reading(seconds=True),  # `_check_columns` has looked
        )

    def _apply(self, function: Callable[..., np.ndarray], X: Any) -> np.ndarray:
        check_is_fitted(self, "classes_")
        _check_unmasked(X=X)
        if refusal := getattr(self, "_refusal", None):
            raise ValueError(refusal)
        checked = validate_data(self, X, accept_sparse="csr", reset=False)
        self._check_columns(X)
        return function(self._scorer(), checked)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags() if _projects(self) else None
        tags.input_tags.sparse = _takes(self, "sparse")
        return tags


# Only now, since `set_output` wraps them as the class is made, and would hide the condition.
for _name in ("transform", "fit_transform"):
    setattr(LinearClassifier, _name, available_if(_projects)(getattr(LinearClassifier, _name)))
