"""Many cells of text in little memory: each different text once, and a number for each cell."""

from array import array
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np


def texts_of(values: Iterable[object]) -> list[str]:
    return [x.decode() if isinstance(x, bytes) else str(x) for x in values]


class Coded(NamedTuple):
    texts: list[str]
    codes: np.ndarray  # places in `texts`, or -1 for no text

    @staticmethod
    def of(values: np.ndarray) -> "Coded":
        distinct, codes = np.unique(values, return_inverse=True)
        return Coded(texts_of(distinct.tolist()), codes.reshape(values.shape))

    @staticmethod
    def join(parts: Sequence["Coded"]) -> "Coded":
        """One below the other."""
        texts = list(dict.fromkeys(text for part in parts for text in part.texts))
        places = {text: place for place, text in enumerate(texts)}
        codes = [np.array([*map(places.get, part.texts), -1])[part.codes] for part in parts]
        return Coded(texts, np.concatenate(codes))

    def where(self, holds: Callable[[str], bool]) -> np.ndarray:
        return np.array([*map(holds, self.texts), False], bool)[self.codes]

    def take(self, rows: Any = slice(None)) -> "Coded":
        """Some of the cells, and only the texts that they use."""
        codes, used = self.codes[rows], np.zeros(len(self.texts) + 1, bool)
        used[codes] = True
        places = np.append(np.cumsum(used[:-1]) - 1, -1).astype(np.int32)
        return Coded([self.texts[code] for code in np.flatnonzero(used[:-1])], places[codes])

    def first(self, text: str) -> int:
        return int(np.argmax(self.codes == self.texts.index(text)))


class Coder:
    """Builds a `Coded` as the cells arrive."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self.places: dict[str | None, int] = {None: -1} | {x: i for i, x in enumerate(texts)}
        self.codes = array("i")

    def add(self, cells: Iterable[str | None]) -> None:
        places = self.places
        self.codes.extend([places.setdefault(cell, len(places) - 1) for cell in cells])

    def skip_to(self, count: int) -> "Coder":
        self.codes.extend(array("i", [-1]) * (count - len(self.codes)))
        return self

    def coded(self) -> Coded:
        texts = [text for text in self.places if text is not None]
        return Coded(texts, np.frombuffer(self.codes, np.intc))
