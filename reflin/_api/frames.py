"""Tables with named columns, such as pandas' and Arrow's, as plain numbers."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from reflin._core.reading import Reading, level_of, one_hot


def column_names(X: Any) -> tuple[str, ...] | None:
    """The names as text, unless they are only pandas' default of 0, 1, 2, ..."""
    keys = _keys(X)
    names = tuple(map(str, keys))
    if all(isinstance(key, str) for key in keys):
        return names or None
    return None if _are_default(names) or len(set(names)) < len(names) else names


def reading_of(X: Any, features: tuple[str, ...] | None) -> Reading | None:
    """What a model must remember of X besides the names of its `features`."""
    keys = _keys(X)
    names = tuple(map(str, keys))
    if coded := _numbered_categories(X):
        warnings.warn(
            f"the categories of {coded} are read as quantities. If they only name groups, encode "
            "them, as pandas.get_dummies does; if not, convert them with astype(float)",
            stacklevel=3,
        )
    is_default = bool(keys) and features is None and _are_default(names)
    reading = Reading(names=names if is_default else None, seconds=_has_dates(X))
    return None if reading == Reading() else reading


def as_array(X: Any, seconds: bool = True) -> Any:
    """A frame or an array of dates as an array of numbers. Anything else is left as it is."""
    if keys := _keys(X):
        return _columns(X, range(len(keys)), Reading(seconds=seconds))
    if isinstance(X, list | tuple) and any(map(np.ma.is_masked, X)):
        return np.ma.array(X)
    return _counted(np.asarray(X), seconds) if _has_dates(X) and not np.ma.is_masked(X) else X


def as_in_training(X: Any, model: Any, count: int) -> Any:
    """The model's `count` features from X, in its order and encoded as they were for the fit."""
    features = getattr(model, "feature_names", None)
    reading = getattr(model, "_reading", None) or Reading(seconds=not hasattr(model, "method"))
    names = tuple(map(str, _keys(X)))
    if features and set(features) <= set(names):  # encoded already, if at all
        reading = Reading(seconds=reading.seconds)
    wanted = reading.names or features
    if not names or not wanted or names == wanted:
        places: Sequence[int] = range(len(names))
    else:
        places = _places(names, wanted, is_named=column_names(X) is not None)
    if len(places) != reading.column_count(count):
        reading = Reading(seconds=reading.seconds)
    if not reading.seconds and _has_dates(X, places if names else None):
        warnings.warn(
            "the model does not record a unit of time, so dates are counted in the unit that they "
            "come in. Give them in the unit of the training data, or fit again",
            stacklevel=2,
        )
    return _columns(X, places, reading) if names else as_array(X, seconds=reading.seconds)


def _keys(X: Any) -> list[Any]:
    # Arrow's `columns` are the data. Its names are looked up on the type, as pandas would
    # answer with a column called column_names.
    return list(X.column_names if hasattr(type(X), "column_names") else getattr(X, "columns", ()))


def _types(X: Any) -> list[Any]:
    return list(X.schema.types if hasattr(type(X), "column_names") else getattr(X, "dtypes", ()))


def _are_default(names: Sequence[str]) -> bool:
    return all(name == str(place) for place, name in enumerate(names))


def _column(X: Any, place: int, key: Any) -> np.ndarray:
    return np.asarray(X.iloc[:, place] if hasattr(X, "iloc") else X[key])


def _numbered_categories(X: Any) -> list[str]:
    return [
        str(key)
        for place, (key, kind) in enumerate(zip(_keys(X), _types(X), strict=False))
        if type(kind).__name__ in ("CategoricalDtype", "DictionaryType")  # pandas' and Arrow's
        and any(level_of(x).lstrip("-")[:1].isdigit() for x in _column(X, place, key)[:1])
    ]


def _has_dates(X: Any, places: Sequence[int] | None = None) -> bool:
    if _keys(X):
        types = _types(X)
        types = types if places is None or not types else [types[place] for place in places]
    else:
        first = X[0] if isinstance(X, list | tuple) and X else X
        cell = first[0] if isinstance(first, list | tuple) and first else first
        types = [getattr(cell, "dtype", "")]
    return any(str(kind).lower().startswith(("date", "time", "duration")) for kind in set(types))


def _counted(times: np.ndarray, seconds: bool) -> np.ndarray:
    if times.dtype.kind not in "mM":
        raise ValueError("dates need a column of their own, and no time zone")
    if not seconds:
        return np.where(np.isnat(times), np.nan, times.astype(np.int64))
    spans = times - np.datetime64(0, "s") if times.dtype.kind == "M" else times
    return spans / np.timedelta64(1, "s")


def _places(names: Sequence[str], wanted: Sequence[str], is_named: bool) -> Sequence[int]:
    places = {name: place for place, name in enumerate(names)}
    if missing := [name for name in wanted if name not in places]:
        if not is_named or _are_default(wanted):
            return range(len(names))
        if all(map(str.isdigit, names)) or all(map(str.isdigit, wanted)):
            warnings.warn(f"X lacks the names {missing}, so it is taken in order", stacklevel=2)
            return range(len(names))
        raise ValueError(f"X lacks the model's features {missing}")
    if len(places) < len(names) and (twice := [x for x in wanted if names.count(x) > 1]):
        raise ValueError(f"X has two columns named {twice[0]!r}")
    return [places[name] for name in wanted]


def _columns(X: Any, places: Sequence[int], reading: Reading) -> np.ndarray:
    keys, types = _keys(X), set(_types(X))
    if not reading.levels and all(getattr(kind, "kind", "O") in "biufc" for kind in types):
        whole = np.asarray(X)
        if whole.dtype.kind != "O":
            return whole if places == range(len(keys)) else whole[:, places]
    columns = []
    for k, place in enumerate(places):
        values = _column(X, place, keys[place])
        try:
            if k in reading.levels:
                values = _level_places(values, reading.levels[k])
            elif values.dtype.kind in "mM":
                values = _counted(values, reading.seconds)
            elif values.dtype.kind not in "biufc":
                values = values.astype(np.float64)
        except (TypeError, ValueError, OverflowError) as error:
            need = "" if k in reading.levels else "X must be a rectangle of numbers: "
            raise ValueError(f"{need}column {keys[place]!r}: {error}") from None
        columns.append(values)
    return one_hot(columns, reading.levels)


def _level_places(values: np.ndarray, levels: tuple[str, ...]) -> np.ndarray:
    known = {level: place for place, level in enumerate(levels)}
    cells = values.tolist()
    places = {cell: known.get(level_of(cell)) for cell in dict.fromkeys(cells)}
    if new := [cell for cell, place in places.items() if place is None]:
        raise ValueError(f"the level {new[0]!r} was not in the training data, which had {levels}")
    return np.array([places[cell] for cell in cells], int)
