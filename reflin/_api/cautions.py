"""Warnings of a fit that is right by its definition, and probably not what the caller meant."""

import dataclasses
import warnings
from typing import Any

import numpy as np

from reflin._api.model import Model
from reflin._api.use import predict
from reflin._core.state import FreeBias


def warn_of(model: Model, X: Any, weight: np.ndarray) -> None:
    states = model._states or ()
    tables = [model.method._cautions(state) for state in states]
    messages = [text for table in tables for text, applies in table.items() if applies]
    # A bias of 0 was not shrunk, so the two predictions can be spared.
    if all(isinstance(state._carried, FreeBias) for state in states) and np.any(model.bias):
        a = np.array([state._carried.a for state in states])
        w = a[:, : model.weights.shape[-1]].reshape(model.weights.shape)
        free = dataclasses.replace(model, weights=w, bias=a[:, -1].reshape(np.shape(model.bias)))
        if np.any((predict(model, X) != predict(free, X)) & (weight > 0)):
            messages.append(
                "the ridge also shrinks the bias, and that changes some of the training "
                "predictions; penalise_bias=False spares it"
            )
    for message in dict.fromkeys(messages):
        warnings.warn(message, stacklevel=3)
