"""Columns of text, as a feature of 0 or 1 for each level."""

import numpy as np

from reflin._core.reading import Levels, level_of, one_hot
from reflin._io.cells import Cells
from reflin._io.coded import Coded
from reflin._io.columns import listing, quote
from reflin._io.labels import loosely
from reflin._io.layout import Expected, Layout
from reflin._io.limits import check_shape
from reflin._io.numbers import is_missing

MAX_LEVELS = 1000
MAX_NUMBERED_LEVELS = 12  # as in "2", "4", "more"; past this, text among numbers is a slip


def find_text(cells: Cells, expected: Expected | None) -> None:
    """Keep the words of text columns only. In the others they all mark missing numbers."""
    known = cells.categorical | set(expected.reading.levels if expected else ())
    cells.words = {
        k: words
        for k, words in cells.words.items()
        if k in known or not all(map(is_missing, words.texts))
    }


def encode(cells: Cells, layout: Layout, expected: Expected | None) -> Levels:
    """Spread the columns of categories in place, and give their levels."""
    if expected:
        features = set(expected.reading.levels)
    elif layout.one_hot:
        features = cells.categorical | set(cells.words)
    else:
        features = set()
        if many := [k for k in sorted(cells.categorical) if len(np.unique(cells.X[:, k])) > 2]:
            cells.warnings.append(
                f"the file declares categories in {cells.title(many[0])}"
                f"{f' and {len(many) - 1} more' if many[1:] else ''}, but they are read as "
                "quantities. To encode them, pass --one-hot"
            )
    if not features:
        return {}
    levels, places = {}, {}
    for k in sorted(features):
        column = _spelled(cells, k)
        if expected:
            levels[k] = expected.reading.levels[k]
        else:
            levels[k] = tuple(sorted(set(column.texts)))
            _check_levels(cells, k, levels[k])
        known = {level: place for place, level in enumerate(levels[k])}
        if new := [text for text in column.texts if text not in known]:
            raise ValueError(
                f"{cells.place(column.first(new[0]), k)}: the level {quote(new[0])} was not in "
                f"the training data, which had {listing(levels[k])}"
            )
        places[k] = np.array([known[text] for text in column.texts])[column.codes]
    count, width = cells.X.shape
    check_shape((count, width + sum(len(x) - 1 for x in levels.values())))

    def spread(X: np.ndarray) -> np.ndarray:
        return one_hot([places.get(k, X[:, k]) for k in range(width)], levels)

    cells.X = spread(cells.X)
    if cells.written:  # 0 and 1 are the first of its texts
        cells.written = Coded(["0", "1", *cells.written.texts], spread(cells.written.codes + 2))
    return levels


def _spelled(cells: Cells, k: int) -> Coded:
    """A column's level in each row, be it a word or a number."""
    words = cells.words.get(k, Coded([], np.full(len(cells.rows), -1)))
    numbers, codes = Coded.of(cells.X[words.codes < 0, k]), words.codes.copy()
    codes[words.codes < 0] = len(words.texts) + numbers.codes
    return Coded([*map(level_of, words.texts + numbers.texts)], codes)


def _check_levels(cells: Cells, k: int, levels: tuple[str, ...]) -> None:
    drop, words = f"--drop {cells.columns.reference(cells.roles.features[k])}", cells.words.get(k)
    if words and words.texts and k not in cells.categorical and words.codes.min() < 0:
        numbers = np.unique(cells.X[words.codes < 0, k])
        place = f"{cells.place(words.first(words.texts[0]), k)}: {quote(words.texts[0])}"
        if len(numbers) > MAX_NUMBERED_LEVELS or (numbers % 1).any():
            raise ValueError(
                f"{place} is text in a column of numbers. Mend it, or leave out the line with "
                f"--ignore-lines or the column with {drop}"
            )
        cells.warnings.append(f"{place} is text, so the column's numbers are levels too")
    if len(levels) > MAX_LEVELS:
        raise ValueError(
            f"{cells.title(k)} has {len(levels):,} levels, and the limit is {MAX_LEVELS:,}. "
            f"Leave it out with {drop}"
        )
    if len(levels) > max(5, len(cells.rows) / 2):
        cells.warnings.append(
            f"{cells.title(k)} has {len(levels):,} levels in {len(cells.rows):,} rows, like a name "
            f"or an id, which can separate any classes. To leave it out, pass {drop}"
        )
    alike: dict[str, str] = {}
    for level in levels:
        other = alike.setdefault(loosely(level).rstrip("."), level)
        if other != level and len(level) > 1:
            cells.warnings.append(
                f"{cells.title(k)} has {quote(other)} and {quote(level)} as different levels"
            )
            break
