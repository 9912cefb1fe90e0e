"""The shapes of call that people write, in any language: what goes in, and what comes back."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

DEFAULT_STEPS = 1000
TRAINERS = ("fit", "train", "learn", "training", "Fit", "Train")
WEIGHTS: tuple[str, ...] = (
    "coef_",
    "w_",
    "weights_",
    "weights",
    "w",
    "W",
    "coef",
    "theta",
    "theta_",
)
DUAL_COUNTS = ("counts", "counts_", "alpha", "alpha_", "alphas", "alphas_")
SELDOM_WEIGHTS = ("weight", "_weights", "_w", "coefficients", "scaling", "direction", "a", "beta")
WEIGHTS += SELDOM_WEIGHTS
BIASES = ("intercept_", "b_", "bias_", "bias", "b", "w0", "w0_", "intercept", "_bias", "_b")
THRESHOLDS = ("threshold", "threshold_", "thresh", "cut", "cutoff")
REPLY_KEYS = ("separable", "predictions", "trace", "start", "projection", "error")

LABELS = re.compile(r"(?i)(train_?)?(y|t|d|labels?|targets?|classes|outputs?)s?(_?train|_y)?")
SAMPLES = re.compile(
    r"(?i)(train(ing)?_?)?(x|data(set)?|features|samples|inputs?|points)s?(_?\w+)?"
)
SYNONYMS = {  # a value under one of these names also serves a required parameter under another
    "rate": re.compile(r"(?i).*rate|lr|eta0?|alpha|rho"),
    "epochs": re.compile(r"(?i).*epochs?|.*iter\w*|(max_?|n_?)?(steps|passes)"),
}
COUNTS = re.compile(
    r"(?i).*(iter|step|epoch|count|err|hist|loss|cost|acc|flag|converge|update|mistake).*"
)
SCORES = re.compile(r"(?i)y[12]?|(proj|score|pred).*")
BIAS = re.compile(r"(?i)bias|intercept|offset|thresh|(^|_)(b|w0)(_|$)")  # `updated_b` is no count
SETTING = re.compile(
    "(?i)" + "|".join([*(p.pattern[4:] for p in SYNONYMS.values()), r"tol\w*|eps\w*|margin|seed"])
)
STARTS_AND_SIZES = re.compile(r"[abmnNk]0?|(?i:(init\w*)?(w|weights?|theta|bias)_?(0|init\w*)?)")
SIZED = re.compile(r"(?:(zeros|ones)\()?(n|d)(\s*\+\s*1)?(?(1)\))")
MEASURES = re.compile(r"(?i)error|loss|cost")
NOT_ENTRIES = re.compile(
    r"(?i)predict|plot|draw|show|display|visuali|print|accura|score|evaluat|test|load|read|generat"
    r"|split|main$|demo|^_|normali[sz]e|standardi[sz]e|classify|make_?data|^get"
)


class NoEntry(Exception):
    """A file holds no function to check, or several."""


class Parameter(NamedTuple):
    name: str
    required: bool = True
    by_name: bool = False


ANY = (Parameter("X"), Parameter("t"))  # for a callable that does not say what it takes
Stages = Sequence[Sequence[Parameter]]  # a function's; or a constructor's, then its trainer's


def choose_entry(calls: Mapping[str, Iterable[str]], hints: Sequence[str], file: str) -> str:
    """Of the definitions in a file, each with the names that it uses, the one to check."""

    def narrowed(names: list[str], kept: list[str]) -> list[str]:
        return kept or names

    hinted = [name for name in calls if re.search("|".join(hints), name, re.IGNORECASE)]
    names = [name for name in calls if name in hinted or not MEASURES.search(name)]
    names = [name for name in names if not NOT_ENTRIES.search(name)] or hinted
    for pattern in ("|".join([*hints, "fit", "train", "learn"]), "|".join(hints)):
        helpers = {used for name in names for used in calls[name] if used != name}
        outer = narrowed(names, [name for name in names if name not in helpers])
        names = narrowed(outer, [n for n in outer if re.search(pattern, n, re.IGNORECASE)])
    if len(names) == 1:
        return names[0]
    if not names:
        raise NoEntry(f"{file} defines no function or class that could take the data")
    raise NoEntry(
        f"{file} has several candidates: {', '.join(names)}. Name one, as in {file}:{names[0]}"
    )


def _slots(stages: Stages, arguments: Mapping[str, Any]) -> tuple[int, list[str]]:
    """The stage that takes the data, and the names under which it does."""

    def free(stage: Sequence[Parameter]) -> list[str]:
        kept = [p for p in stage if p.name not in arguments and not SETTING.fullmatch(p.name)]
        return [p.name for k, p in enumerate(kept) if p.required or (k < 2 and not p.by_name)]

    last = len(stages) - 1
    to_constructor = last and not any(
        p.required or SAMPLES.fullmatch(p.name) for p in stages[1] if p.name in free(stages[1])
    )
    stage = 0 if to_constructor and free(stages[0]) else last
    names = free(stages[stage])
    if len(names) > 2:  # a start, or a size, is not the data
        names = [name for name in names if not STARTS_AND_SIZES.fullmatch(name)] or names
    labels = [name for name in names if LABELS.fullmatch(name)]
    samples = [name for name in names if SAMPLES.fullmatch(name)]
    return stage, [samples[0], labels[0]] if samples and labels else names[:2]


def data_parameters(stages: Stages, arguments: Mapping[str, Any]) -> list[str]:
    return _slots(stages, arguments)[1]


def unfilled(stages: Stages, arguments: Mapping[str, Any]) -> list[str]:
    """The required parameters for which there is no value."""
    filled = {*_with_synonyms(stages, arguments), *data_parameters(stages, arguments), "max_steps"}
    return [p.name for stage in stages for p in stage if p.required and p.name not in filled]


def _with_synonyms(stages: Stages, arguments: Mapping[str, Any]) -> dict[str, Any]:
    required = [p.name for stage in stages for p in stage if p.required]
    return {
        name: value
        for given, value in arguments.items()
        for pattern in SYNONYMS.values()
        for name in required
        if pattern.fullmatch(given) and pattern.fullmatch(name)
    } | dict(arguments)


def without_counts(values: Sequence[Any], names: Sequence[str]) -> tuple[Any, ...]:
    """Several results, less those whose names show that they are neither weights nor bias."""
    if len(names) != len(values):
        return tuple(values)
    named = zip(values, names, strict=True)
    pairs = [(v, name) for v, name in named if BIAS.search(name) or not COUNTS.fullmatch(name)]
    first = next((k for k, (_, name) in enumerate(pairs) if name.lower() in ("w", "weights")), 0)
    if pairs and pairs[0][1].lower() in ("w", "weights"):
        has_bias = len(pairs) == 2 and np.array(pairs[1][0], object).size == 1
        return tuple(value for value, name in pairs if has_bias or not SCORES.fullmatch(name))
    # Only a bias can stand before the weights.
    kept = [value for k, (value, _) in enumerate(pairs) if k >= first or np.isscalar(value)]
    has_weights = not all(map(np.isscalar, kept)) or all(map(np.isscalar, values))
    return tuple(kept if kept and has_weights else values)


def bind(
    stages: Stages, request: Mapping[str, Any], arguments: Mapping[str, Any]
) -> list[dict[str, Any]]:
    """For each stage, the values of its parameters."""
    if "call" in request:
        data, sizes = list(request["call"].values()), {"n": 0, "d": 0}
        stage, names = 0, [p.name for p in stages[0] if p.name not in arguments]
    else:
        data, sizes = _data(request)
        stage, names = _slots(stages, arguments)
    given = {name: _sized(v, sizes) for name, v in _with_synonyms(stages, arguments).items()}
    values = [{p.name: given[p.name] for p in s if p.name in given} for s in stages]
    for p in stages[-1]:
        if p.name == "max_steps" and p.required:
            values[-1].setdefault(p.name, DEFAULT_STEPS)
    if "max_steps" in request:
        values[-1]["max_steps"] = request["max_steps"]
    if request.get("layout") == "normalised":
        data = data[: max(sum(p.required for p in stages[stage] if p.name in names), 1)]
    if missing := unfilled(stages, arguments) if "call" not in request else []:
        raise TypeError(f"there is no value for {', '.join(missing)}")
    if len(names) < len(data):
        raise TypeError(f"it takes {len(names)} arguments for the data, not {len(data)}")
    values[stage] |= dict(zip(names, data, strict=False))
    return values


def _data(request: Mapping[str, Any]) -> tuple[list[np.ndarray], dict[str, int]]:
    X, t = np.array(request["X"], request.get("dtype", float)), np.array(request["t"])
    layout = request.get("layout")
    sizes = {"n": len(t), "d": X.size // len(t) - (layout in ("augmented", "normalised"))}
    if layout == "classes":
        return [X[t == t.max()], X[t != t.max()]], sizes
    return [np.column_stack([X, t])] if layout == "labelled" else [X, t], sizes


def _sized(value: Any, sizes: Mapping[str, int]) -> Any:
    """A value such as `d` or `zeros(d+1)` depends on the input."""
    if not (isinstance(value, str) and (match := SIZED.fullmatch(value))):
        return value
    size = sizes[match[2]] + bool(match[3])
    return np.full(size, float(match[1] == "ones")) if match[1] else size


def field(holder: Any, names: Iterable[str]) -> Any:
    """The first of these keys or attributes that holds numbers."""
    for name in names:
        value = holder.get(name) if isinstance(holder, dict) else getattr(holder, name, None)
        is_setting = name in SELDOM_WEIGHTS and not isinstance(holder, dict) and np.isscalar(value)
        if not (value is None or isinstance(value, bool | str) or callable(value) or is_setting):
            return value
    return None


def as_reply(result: Any, is_model: bool = False) -> dict[str, Any]:
    """What a call returned, in the protocol's words. Further values are dropped."""
    if result is None:
        return {"separable": False}
    if isinstance(result, tuple | list):
        if len(result) and result[0] is None:
            return {"separable": False}
        parts = [plain(part) for part in result]
        if len(parts) == 1 and isinstance(result, tuple):
            return as_reply(result[0])
        if len(parts) > 1 and _has_several_parts(parts, isinstance(result, tuple)):
            return {"weights": parts[0], "bias": parts[1]}
        return {"weights": parts}
    weights = field(result, WEIGHTS)
    if not (is_model or isinstance(result, dict) or weights is not None):
        return {"weights": plain(result)}
    reply = {}
    if isinstance(result, dict):
        reply = {key: plain(result[key]) for key in (*REPLY_KEYS, "weights") if key in result}
    if weights is not None:
        reply |= {"weights": plain(weights), "bias": plain(field(result, BIASES))}
        reply["threshold"] = plain(field(result, THRESHOLDS))
    elif np.ndim(counts := field(result, DUAL_COUNTS)):  # a single number there is a rate
        reply["counts"] = plain(counts)
    return reply


def _has_several_parts(parts: list[Any], is_tuple: bool) -> bool:
    """Otherwise it is one vector, or one matrix, written as a list."""
    lengths = {len(part) if isinstance(part, list) else None for part in parts}
    if len(parts) == 2:
        return parts[1] is None or lengths != {None}
    return lengths != {None} and (is_tuple or len(lengths) > 1)


def plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    try:
        return float(np.real(value)) if not np.imag(value) else repr(value)
    except (TypeError, ValueError):
        return repr(value)
