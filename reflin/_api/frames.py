"""Tables with named columns, such as pandas' and Arrow's, as plain numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from reflin._core.reading import Levels, Reading, level_of, one_hot


def column_names(X: Any) -> tuple[str, ...] | None:
    """The names as text, unless they are only pandas' default of 0, 1, 2, ..."""
    names = tuple(map(str, keys := _keys(X)))
    if all(isinstance(key, str) for key in keys):
        return names or None
    return None if _are_default(names) or len(set(names)) < len(names) else names


def reading_of(X: Any, features: tuple[str, ...] | None) -> Reading | None:
    """What a model must remember of X besides the names of its `features`."""
    names = tuple(map(str, _keys(X)))
    if coded := _numbered_categories(X):
        raise ValueError(
            f"the categories of {coded} are numbers. If they only name groups, encode them, as "
            "pandas.get_dummies does; if they are quantities, convert them with astype(float)"
        )
    is_default = names and features is None and _are_default(names)
    reading = Reading(names=names if is_default else None, seconds=_dated(X))
    return None if reading == Reading() else reading


def as_array(X: Any) -> Any:
    """A frame or an array of dates as an array of numbers. Anything else is left as it is."""
    if keys := _keys(X):
        return _columns(X, range(len(keys)), {})
    if isinstance(X, list | tuple) and any(map(np.ma.is_masked, X)):
        return np.ma.array(X)
    return _in_seconds(np.asarray(X)) if _dated(X) and not np.ma.is_masked(X) else X


def as_in_training(X: Any, features: Sequence[str] | None, reading: Reading | None, d: int) -> Any:
    """A model's d features from X, in its order and encoded as they were for the fit."""
    reading, names = reading or Reading(), tuple(map(str, _keys(X)))
    is_encoded = features and set(features) <= set(names)  # if it had to be
    wanted = features if is_encoded else reading.names or features
    places = _places(X, wanted, reading.seconds)
    encodes = not is_encoded and len(places) == reading.column_count(d)
    return _columns(X, places, reading.levels if encodes else {}) if names else as_array(X)


def check_order(X: Any, wanted: tuple[str, ...] | None, seconds: Any) -> None:
    """For a caller that takes the columns as they come."""
    if list(_places(X, wanted, seconds)) != list(range(len(_keys(X)))):
        raise ValueError(f"X must have the columns {wanted}, in that order")


def _places(X: Any, wanted: Sequence[str] | None, seconds: Any) -> Sequence[int]:
    """Where X has the wanted columns. They may hold dates only where training's did."""
    names = tuple(map(str, _keys(X)))
    places: Sequence[int] = range(len(names))
    if names and wanted and names != tuple(wanted):
        known = {name: place for place, name in enumerate(names)}
        missing = [name for name in wanted if name not in known]
        # pandas' default of 0, 1, 2, ... names nothing, unless the other side has such names too.
        is_unnamed = len(missing) == len(wanted) and (not column_names(X) or _are_default(wanted))
        if missing and not is_unnamed:
            raise ValueError(f"X lacks the model's features {missing}")
        if len(known) < len(names) and (twice := [x for x in wanted if names.count(x) > 1]):
            raise ValueError(f"X has two columns named {twice[0]!r}")
        places = places if is_unnamed else [known[name] for name in wanted]
    dated: Any = seconds is not True and _dated(X)
    if isinstance(dated, tuple):
        dated = any(place in dated and k not in (seconds or ()) for k, place in enumerate(places))
    if dated:
        raise ValueError(
            "X has dates or durations, where the model knows no unit of time. Convert them to "
            "numbers, in the unit of the training data"
        )
    return places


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
        and len(set(_column(X, place, key).tolist())) > 2  # two are the same feature either way
    ]


def _dated(X: Any) -> bool | tuple[int, ...]:
    """The places of a frame's dates and durations; True for an array of them; or False."""

    def is_time(kind: Any) -> bool:
        return str(kind).lower().startswith(("date", "time", "duration"))

    if isinstance(X, np.ndarray):
        return X.dtype.kind in "mM"
    if _keys(X):
        times = set(filter(is_time, set(types := _types(X))))
        return tuple(place for place, kind in enumerate(types) if kind in times) or False
    first = X[0] if isinstance(X, list | tuple) and X else X
    cell = first[0] if isinstance(first, list | tuple) and first else first
    return is_time(getattr(cell, "dtype", ""))


def _in_seconds(times: np.ndarray) -> np.ndarray:
    if times.dtype.kind not in "mM":
        raise ValueError("dates need a column of their own, and no time zone")
    if np.datetime_data(times.dtype)[0] == "generic":
        raise ValueError("durations need a unit of time")
    spans = times - np.datetime64(0, "s") if times.dtype.kind == "M" else times
    return spans / np.timedelta64(1, "s")


def _columns(X: Any, places: Sequence[int], levels: Levels) -> np.ndarray:
    keys, types = _keys(X), set(_types(X))
    if not levels and all(getattr(kind, "kind", "O") in "biufc" for kind in types):
        whole = np.asarray(X)
        if whole.dtype.kind != "O":
            return whole if places == range(len(keys)) else whole[:, places]
    columns = []
    for k, place in enumerate(places):
        values = _column(X, place, keys[place])
        try:
            if k in levels:
                values = _level_places(values, levels[k])
            elif values.dtype.kind in "mM":
                values = _in_seconds(values)
            elif values.dtype.kind not in "biufc":
                values = values.astype(np.float64)
        except (TypeError, ValueError, OverflowError) as error:
            need = "" if k in levels else "X must be a rectangle of numbers: "
            raise ValueError(f"{need}column {keys[place]!r}: {error}") from None
        columns.append(values)
    return one_hot(columns, levels)


def _level_places(values: np.ndarray, levels: tuple[str, ...]) -> np.ndarray:
    known = {level: place for place, level in enumerate(levels)}
    cells = values.tolist()
    places = {cell: known.get(level_of(cell)) for cell in dict.fromkeys(cells)}
    if new := [cell for cell, place in places.items() if place is None]:
        raise ValueError(f"the level {new[0]!r} was not in the training data, which had {levels}")
    return np.array([places[cell] for cell in cells], int)
