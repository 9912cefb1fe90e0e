"""What scikit-learn expects of an estimator: parameters, tags, pickles and checks of the input."""

import dataclasses
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, TransformerTags
from sklearn.utils.validation import validate_data

import reflin
from reflin import _migrations
from reflin._api import frames, inputs
from reflin._core.method import Method
from reflin.sklearn._weights import under_class_weights

OPTION = "method__"


@dataclasses.dataclass(eq=False, repr=False)
class Estimator(BaseEstimator):
    method: Method | None = None
    _: dataclasses.KW_ONLY
    max_steps: int = 1000
    multiclass: str = "ovr"
    warm_start: bool = False
    bias: bool = True
    standardise: bool = False
    class_weight: Any = None
    n_components: int | None = None

    def __post_init__(self) -> None:
        # scikit-learn takes that parameter as a promise of a weighted optimum, and wants the list
        # to stay as it began. The perceptrons take no weights, and the descent may stop short.
        self._lists_class_weight = getattr(self.method, "_direct", True)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_format": 1}

    def __setstate__(self, state: dict[str, Any]) -> None:
        is_new = (state := dict(state)).pop("_format", 0)
        super().__setstate__(state if is_new else _migrations.pickled_estimator(state))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags() if self._projects() else None
        tags.input_tags.sparse = self._takes("sparse")
        return tags

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params, method = super().get_params(deep), self._chosen
        if self.class_weight is None and not self._lists_class_weight:
            del params["class_weight"]
        fields = dataclasses.fields(method) if deep and isinstance(method, Method) else ()
        return params | {OPTION + field.name: getattr(method, field.name) for field in fields}

    def set_params(self, **params: Any) -> Self:
        names = [name for name in params if name.startswith(OPTION)]
        options = {name.removeprefix(OPTION): params.pop(name) for name in names}
        self.class_weight = params.pop("class_weight", self.class_weight)
        super().set_params(**params)
        if options and isinstance(method := self._chosen, Method):
            if unknown := options.keys() - {field.name for field in dataclasses.fields(method)}:
                raise ValueError(f"{method.name} has no option {sorted(unknown)}")
            if any(x is not getattr(method, name) for name, x in options.items()):
                self.method = dataclasses.replace(method, **options)
        return self

    @property
    def _chosen(self) -> Any:
        return reflin.Fisher() if self.method is None else self.method

    @property
    def _method(self) -> Any:
        return self._chosen if self.class_weight is None else under_class_weights(self._chosen)

    def _settings(self) -> dict[str, Any]:
        """For `reflin.fit`. They are checked here, since batches and summaries go round it."""
        settings = {x: vars(self)[x] for x in ("max_steps", "multiclass", "bias", "standardise")}
        inputs.check_settings(self._method, **settings)
        return settings

    def _takes(self, what: str) -> bool:
        return isinstance(self._method, Method) and getattr(self._method._limits, what) is None

    def _takes_batches(self) -> bool:
        takes = self._takes("update") or (self._takes("stream") and self.bias)
        return takes and self.multiclass == "ovr" and not self.standardise

    def _projects(self) -> bool:
        return getattr(self._method, "_pooled", False) and self.multiclass != "ovo"

    def _has_posterior(self) -> bool:
        return self._projects() and self._method._variant == "bayes"

    def _checked(self, X: Any, *y: Any, reset: bool = False, sparse: bool = True) -> Any:
        """scikit-learn's checks drop a mask, and miss units of time and names that are numbers."""
        if any(isinstance(values, np.ndarray) and np.ma.is_masked(values) for values in (X, *y)):
            raise ValueError("the data has masked entries")
        names = frames.column_names(X)
        reading = (frames.reading_of(X, names) if y else None) or frames.Reading()
        checked = validate_data(self, X, *y, reset=reset, accept_sparse=sparse and "csr")
        if reset:
            self._columns = names, reading.names, reading.seconds
        frames.check_order(X, self._columns[0] or self._columns[1], self._columns[2])
        return checked


class WeightsIfTaken:
    """Shows `fit`'s sample_weight only if the method takes it: ensembles read the signature."""

    def __init__(self, fit: Callable[..., Any]) -> None:
        self._fit = fit

    def __get__(self, estimator: Estimator | None, owner: type) -> Callable[..., Any]:
        if estimator is None or estimator._takes("weights"):
            return self._fit.__get__(estimator, owner)

        def fit(X: Any, y: Any) -> Any:
            return self._fit(estimator, X, y)

        return fit
