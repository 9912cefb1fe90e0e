"""Models as versioned JSON. Python prints a float in full, so they round-trip exactly."""

import dataclasses
import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from reflin import _migrations
from reflin._api.inputs import MAX_CLASSES, check_options
from reflin._api.model import Model
from reflin._io.atomic import write_text
from reflin._io.model.document import FORMAT, VERSION, document_of, model_from, plain, require
from reflin._methods import METHODS

MAX_BYTES = 2**30
MAX_SPARE_CONTAINERS = 2**20  # lists and objects, beyond one for each number
LABEL_TYPES = {"str": np.dtype(str), "object": np.dtype(object)} | {
    np.dtype(code).name: np.dtype(code) for code in "?bBhHiIqQefd"
}


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """Write the model. An existing file is replaced whole or not at all."""
    labels = model.classes.tolist()
    label_type = "str" if model.classes.dtype.kind in "UT" else model.classes.dtype.name
    labels = [label.item() if isinstance(label, np.generic) else label for label in labels]
    if label_type not in LABEL_TYPES or not all(isinstance(x, str | int | float) for x in labels):
        raise ValueError("only labels that are text, numbers or booleans can be saved")
    options = {x.name: getattr(model.method, x.name) for x in dataclasses.fields(model.method)}
    document = {"format": FORMAT, "version": VERSION, "method": model.method.name}
    document |= {"options": options, "classes": labels, "label_type": label_type}
    lines = [
        f" {json.dumps(name)}: {json.dumps(plain(value), ensure_ascii=False, allow_nan=False)}"
        for name, value in (document | document_of(model)).items()
    ]
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    if len(text) > MAX_BYTES:
        raise ValueError("the model is past the limit of 1 GiB; fit it without a trace")
    write_text(path, text)


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `save` wrote, in this version of reflin or an earlier one."""
    if os.path.getsize(path) > MAX_BYTES:
        raise ValueError(f"{path} is past the limit of 1 GiB for a model")
    content = Path(path).read_bytes()
    # An empty list takes twenty times its text in memory. Every float has a point or an exponent.
    if sum(map(content.count, b"[{")) - sum(map(content.count, b".e")) > MAX_SPARE_CONTAINERS:
        raise ValueError(f"{path} is not a reflin model: it holds far more lists than numbers")
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged or not a model: it is not JSON ({error})") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{path} is not a reflin model")
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise ValueError(f"{path} has the newer model format {version}; upgrade reflin to open it")
    try:
        require(version in range(1, VERSION + 1), "version")
        document = _migrations.model_file(document)
        options = {k: tuple(x) if type(x) is list else x for k, x in document["options"].items()}
        if isinstance(options.get("seed"), tuple):
            options["seed"] = np.array(options["seed"], np.uint32)
        method = METHODS[document["method"]](**options)
        check_options(method)
        return model_from(document, method, _classes(document))
    except KeyError as error:
        raise ValueError(f"{path} is a damaged model: {error} is missing or unknown") from None
    except (ValueError, TypeError, AttributeError, OverflowError) as error:
        raise ValueError(f"{path} is a damaged model: {error}") from None


def _classes(document: dict[str, Any]) -> np.ndarray:
    labels = document["classes"]
    require(len(labels) <= MAX_CLASSES and not any(isinstance(x, list) for x in labels), "classes")
    padded = len(labels) * max(len(str(x)) for x in labels)  # as an array holds them
    require(padded < 2**26, "classes")
    classes = np.array(labels, LABEL_TYPES[document["label_type"]])
    require(plain(classes) == labels, "classes")
    require(classes.ndim == 1 and 2 <= len(classes) == len(set(classes.tolist())), "classes")
    return classes
