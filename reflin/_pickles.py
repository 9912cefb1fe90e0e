"""The only private module that a new pickle names, so that all the others are free to move."""

import dataclasses
import importlib
from typing import Any

DOCUMENT = "reflin._io.model.document"


def of_method(own: Any) -> tuple | None:
    """How to make one of reflin's methods again. An option left at its default stays so."""
    if not type(own).__module__.startswith("reflin."):
        return None
    options = {}
    for field in dataclasses.fields(own):
        value = getattr(own, field.name)
        if type(value) is not type(field.default) or value != field.default:
            options[field.name] = value
    return method, (own.name, options)


def method(name: str, options: dict[str, Any]) -> Any:
    return importlib.import_module("reflin._methods").METHODS[name](**options)


def of_model(own: Any) -> tuple:
    """The fields of its file; but its method and labels, which may be of any type, as they are."""
    document = importlib.import_module(DOCUMENT).document_of(own)
    return model, (document, own.method, own.classes)


def model(document: dict[str, Any], method: Any, classes: Any) -> Any:
    return importlib.import_module(DOCUMENT).model_from(document, method, classes)
