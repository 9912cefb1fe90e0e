"""reflin's methods as a scikit-learn estimator. The numerics are all the library's."""

import dataclasses
import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np

import reflin
from reflin._api import inputs, summaries
from reflin._api.host import fit_rows
from reflin._api.model import Run
from reflin._api.rows import Rows
from reflin._api.run import Runner
from reflin._api.use import class_scores, log_posterior
from reflin._core.reading import Reading
from reflin._core.state import Projection, Status
from reflin._designs.choice import SMALL_ENTRIES
from reflin._runtime.compile import device_of

try:
    from sklearn.base import ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.utils.metaestimators import available_if
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted

    from reflin.sklearn._conventions import Estimator, WeightsIfTaken
    from reflin.sklearn._weights import for_all_classes, priors_by_label, weighed
except ImportError as error:
    raise ImportError(
        'reflin.sklearn needs scikit-learn; in a clone of reflin, run: pip install ".[sklearn]"'
    ) from error

__all__ = ["LinearClassifier"]

_MAX_SUMMARISED = 2048  # features, up to which `fit` keeps a d × d summary for `partial_fit`


class LinearClassifier(
    ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, Estimator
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

    @WeightsIfTaken
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        goes_on = self.warm_start and hasattr(self, "classes_")
        if not goes_on:  # the old weights must not meet the new columns
            self._refusal: str | None = "the last call of fit failed"
        X, y = self._checked(X, y, reset=not goes_on)
        check_classification_targets(y)
        settings = self._settings()
        (classes, codes), (n, d) = inputs.distinct(y), X.shape
        weight, tally = weighed(self, X, sample_weight, classes, codes, None)
        method, totals = priors_by_label(self._method, classes), np.bincount(codes, weight)
        model = summary = None
        is_dense = not inputs.is_sparse(X)
        if self._takes_batches() and method._direct and is_dense and d <= _MAX_SUMMARISED:
            rows = inputs.as_matrix(X), codes, weight
            summary = summaries.with_batch(method, None, *rows, len(classes))
        many = n * d > SMALL_ENTRIES and n > 2 * d  # and so they are read only once
        if summary and many and not goes_on and np.count_nonzero(totals) > 1:
            model = summaries.fit_so_far(method, summary, tally.scale, classes, d)
        elif np.count_nonzero(totals) != 1 or len(classes) == 1:
            start, weight = self._start() if goes_on else None, weight * tally.scale
            model = reflin.fit(method, X, y, sample_weight=weight, start=start, **settings)
        self._adopt(model, classes, totals, tally, summary)
        if model and (endings := set(np.atleast_1d(model.status)) - {Status.CONVERGED}):
            names = ", ".join(sorted(Status(status).name.lower() for status in endings))
            message = f"{self._method.name} did not converge in {self.n_iter_} steps: {names}"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    @available_if(Estimator._takes_batches)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One pass over these rows; or for least squares and Fisher, the fit to all rows so far."""
        first, method = not hasattr(self, "classes_"), self._method
        if first and classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit")
        classes = self.classes_ if classes is None else inputs.distinct(np.asarray(classes))[0]
        if not (first or np.array_equal(classes, self.classes_)):
            raise ValueError(f"classes={classes} is not the same as before: {self.classes_}")
        X, y = self._checked(X, y, reset=first, sparse=not method._direct)
        if strangers := set(y.tolist()) - set(classes.tolist()):
            raise ValueError(f"the label {strangers.pop()!r} is not among the classes {classes}")
        inputs.class_order(classes, None)
        self._settings()
        inputs.check_options(method)  # now, since `_with_batch` takes an error for too few rows
        X, codes = inputs.as_matrix(X), np.searchsorted(classes, y)
        weight, tally = weighed(self, X, sample_weight, classes, codes, getattr(self, "_tally", ()))
        if not weight.any():
            return (
                self._adopt(None, classes, np.zeros(len(classes)), tally, None) if first else self
            )
        if method._direct:
            return self._with_batch(X, codes, weight, classes, tally)
        data = Rows(X, codes, len(classes), weight * tally.scale, [device_of()], bias=self.bias)
        start = None if first else self._start()
        if start and len(start.classes) < len(classes):
            raise ValueError("fit gave some class no weight, so partial_fit cannot go on from it")
        model = fit_rows(method, data, classes, Runner(), start=start, is_batch=True)
        return self._adopt(model, classes, np.ones(len(classes)), tally, None)

    def decision_function(self, X: Any) -> np.ndarray:
        """One score for two classes, else one for each class. Under "ovo" those are votes."""
        return self._apply(class_scores, X)

    def predict(self, X: Any) -> np.ndarray:
        return self._apply(reflin.predict, X)

    @available_if(Estimator._has_posterior)
    def predict_proba(self, X: Any) -> np.ndarray:
        return np.exp(self.predict_log_proba(X))

    @available_if(Estimator._has_posterior)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        return self._apply(log_posterior, X)

    def transform(self, X: Any) -> np.ndarray:
        """Fisher's projection, centred, with unit variance within the classes."""
        return self._apply(reflin.project, X)[:, : self.n_components]

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> np.ndarray:
        return self.fit(X, y, **fit_params).transform(X)

    @available_if(Estimator._projects)
    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return super().get_feature_names_out(input_features)

    @property
    def _n_features_out(self) -> int:
        return self._scorer()._projection.directions[:, : self.n_components].shape[1]

    def _edits(self) -> np.ndarray | None:
        """The rows (w, w0) that `coef_` and `intercept_` hold, if they are not the model's."""
        if (model := self.model_) is None or model.weights is None:
            return None
        present, d = np.isin(self.classes_, model.classes), self.n_features_in_
        own = for_all_classes(model, present, model.multiclass or self.multiclass, d)
        a = np.column_stack([np.atleast_2d(self.coef_), self.intercept_])
        return None if np.array_equal(a, own) else a

    def _start(self) -> Any:
        """What has been learned, with any edits. These keep the counters, and begin a new path."""
        if (a := self._edits()) is None or self._method._direct:
            return self.model_
        if len(self.model_.classes) < len(self.classes_):
            raise ValueError("fit gave some class no weight, so an edited coef_ cannot go on")
        a = a[0] if len(self.classes_) == 2 else a
        return dataclasses.replace(self.model_, weights=a[..., :-1], bias=a[..., -1], _run=Run())

    def _with_batch(self, X: Any, codes: Any, weight: Any, classes: Any, tally: Any) -> Self:
        earlier, model = getattr(self, "_summary", None), None
        if earlier is None and getattr(self, "model_", None):
            raise ValueError(
                "partial_fit cannot go on, because the last fit kept no summary of its rows: it "
                f"was on sparse data or over {_MAX_SUMMARISED:,} features, with other options, or "
                "by an older reflin. Give all the rows to partial_fit"
            )
        if earlier is not None and self._edits() is not None:
            raise ValueError("partial_fit solves anew, and so would lose the edit to coef_")
        method = priors_by_label(self._method, classes)
        inputs.in_class_order(method, classes)
        total = summaries.with_batch(method, earlier, X, codes, weight, len(classes))
        try:
            if np.count_nonzero(total[0]) > 1:
                model = summaries.fit_so_far(method, total, tally.scale, classes, X.shape[1])
        except ValueError as error:  # later rows may cure it, so these must not be lost
            self._adopt(None, classes, total[0], tally, total)
            self._refusal = f"so far {error}"
            return self
        return self._adopt(model, classes, total[0], tally, total)

    def _adopt(self, model: Any, classes: Any, totals: Any, tally: Any, summary: Any) -> Self:
        """With no model, the one class that has rows is always predicted."""
        limit, n = min(len(classes) - 1, self.n_features_in_), self.n_components
        if self._projects() and n is not None and n not in range(1, limit + 1):
            raise ValueError(f"n_components must be from 1 to {limit}, not {n!r}")
        if model and Status.DIVERGED in np.atleast_1d(model.status):
            raise ValueError(f"{model.method.name} diverged. Lower its rate, or standardise X")
        names = tuple(getattr(self, "feature_names_in_", ())) or None
        self.model_ = model and dataclasses.replace(model, feature_names=names)
        self.classes_, self._tally, self._summary, self._view = classes, (*tally,), summary, None
        self._refusal = None if totals.any() else "no row has had any weight so far"
        self.n_iter_ = int(np.max(model.steps)) if model else 0
        for name in ("coef_", "intercept_", "explained_variance_ratio_"):
            self.__dict__.pop(name, None)
        if model is None or model.weights is not None:
            present = totals > 0 if model else np.arange(len(totals)) == totals.argmax()
            a = for_all_classes(model, present, self.multiclass, self.n_features_in_)
            self.coef_, self.intercept_ = a[:, :-1].copy(), a[:, -1].copy()
        if model and self._projects():
            found, centre = reflin.summary(model), model._projection.centre
            centre = found.priors @ found.means if len(model.classes) == 2 else centre
            self._view = centre, found.loadings
            self.explained_variance_ratio_ = found.explained[:n]
        return self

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
            _reading=Reading(seconds=True),  # `_checked` has looked
        )

    def _apply(self, function: Callable[..., np.ndarray], X: Any) -> np.ndarray:
        check_is_fitted(self, "classes_")
        if refusal := getattr(self, "_refusal", None):
            raise ValueError(refusal)
        return function(self._scorer(), self._checked(X))


# Only now, since `set_output` wraps them as the class is made, and would hide the condition.
for _name in ("transform", "fit_transform"):
    _function = getattr(LinearClassifier, _name)
    setattr(LinearClassifier, _name, available_if(Estimator._projects)(_function))
