"""A model's `Reading`, from the JSON of its fields. Old files lack the newer fields."""

from typing import Any

from reflin._core.reading import Reading


def reading_from(parts: dict[str, Any], features: int) -> Reading:
    reading = Reading(
        names=None if parts["names"] is None else _texts(parts["names"]),
        levels={int(place): _texts(levels) for place, levels in parts["levels"].items()},
        label_name=parts.get("label_name"),
        dropped=tuple(parts["dropped"]),
        seconds=seconds if isinstance(seconds := parts["seconds"], bool) else tuple(seconds),
        **{name: parts[name] for name in ("width", "label", "first_index")},
    )
    count = reading.column_count(features)
    aside = [*reading.dropped, *([] if reading.label is None else [reading.label])]
    _require(_are_places(reading.levels, count) and _are_places(aside, reading.width or 0))
    _require(reading.width in (None, count + len(set(aside))))
    _require(reading.names is None or len(reading.names) == count)
    _require(isinstance(reading.seconds, bool) or _are_places(reading.seconds, count))
    _require(reading.first_index in (None, 0, 1))
    _require(isinstance(reading.label_name, str | None))
    return reading


def _texts(values: Any) -> tuple[str, ...]:
    _require(isinstance(values, list) and all(isinstance(x, str) for x in values))
    _require(0 < len(values) == len(set(values)))
    return tuple(values)


def _are_places(values: Any, count: int) -> bool:
    return all(type(x) is int and 0 <= x < count for x in values)


def _require(holds: Any) -> None:
    if not holds:
        raise ValueError("its reading field is not valid")
