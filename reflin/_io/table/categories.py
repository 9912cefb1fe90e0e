"""Text among the features: refused, or on request a feature of 0 or 1 for each level."""

from collections.abc import Iterator

import numpy as np

from reflin._core.reading import Levels, one_hot
from reflin._io.layout import Expected, Layout
from reflin._io.limits import check_shape
from reflin._io.table.cells import Cells
from reflin._io.table.coded import Coded
from reflin._io.table.columns import either, listing, quote
from reflin._io.table.labels import loosely
from reflin._io.table.numbers import is_missing

MAX_LEVELS = 1000
MAX_NUMBERED_LEVELS = 12  # as in "2", "4", "more"; past this, text among numbers is a slip


def find_text(cells: Cells, layout: Layout, expected: Expected | None) -> None:
    """Keep the words of columns of categories only. In the others they must all mark gaps."""
    known = set(expected.reading.levels) if expected else cells.categorical
    for k, words in sorted(cells.words.items()):
        text = next((text for text in words.texts if not is_missing(text)), None)
        if text is None and k not in known:
            del cells.words[k]
        if text is None or (expected and k in known):
            continue
        row, numbers = words.first(text), np.unique(cells.X[words.codes < 0, k])
        is_slip = k not in known and (len(numbers) > MAX_NUMBERED_LEVELS or (numbers % 1).any())
        if layout.one_hot and not (expected or is_slip):
            continue
        flags = {"the column is not needed": cells.dropping(k)}
        if not (expected or is_slip):
            flags = {"it holds categories": "--one-hot"} | flags
        if not len(numbers):
            flags = {"it holds the classes": cells.labelling(cells.roles.features[k])} | flags
        elif cells.unit == "line":
            flags = {"the line is no sample": f"--ignore-lines {cells.rows[row]}"} | flags
        evidence = f"{cells.place(row, k)}: {quote(text.strip())} is text, not a number"
        raise ValueError(either(evidence, flags))


def encode(cells: Cells, layout: Layout, expected: Expected | None) -> Levels:
    """Spread the columns of categories in place, and give their levels."""
    features = set(expected.reading.levels) if expected else cells.categorical | set(cells.words)
    levels, places = {}, {}
    for k in sorted(features):
        column = cells.spelled(k)
        levels[k] = expected.reading.levels[k] if expected else tuple(sorted(set(column.texts)))
        if len(levels[k]) > MAX_LEVELS:
            raise ValueError(
                f"{cells.title(k)} has {len(levels[k]):,} levels, and the limit is "
                f"{MAX_LEVELS:,}. Leave it out with {cells.dropping(k)}"
            )
        for doubt in () if expected or layout.features else _doubts(cells, k, levels[k], layout):
            raise ValueError(doubt)
        known = {level: place for place, level in enumerate(levels[k])}
        if new := [text for text in column.texts if text not in known]:
            raise ValueError(
                f"{cells.place(column.first(new[0]), k)}: the level {quote(new[0])} was not in "
                f"the training data, which had {listing(levels[k])}"
            )
        places[k] = np.array([known[text] for text in column.texts])[column.codes]
    if not (features and (expected or layout.one_hot)):
        return {}
    count, width = cells.X.shape
    check_shape((count, width + sum(len(x) - 1 for x in levels.values())))

    def spread(X: np.ndarray) -> np.ndarray:
        return one_hot([places.get(k, X[:, k]) for k in range(width)], levels)

    cells.X = spread(cells.X)
    if cells.written:  # 0 and 1 are the first of its texts
        cells.written = Coded(["0", "1", *cells.written.texts], spread(cells.written.codes + 2))
    return levels


def _doubts(cells: Cells, k: int, levels: tuple[str, ...], layout: Layout) -> Iterator[str]:
    title, words, meant = cells.title(k), cells.words.get(k), cells.as_features()
    if not layout.one_hot:
        if len(levels) > 2:  # of two, the number is as good as an indicator
            flags = {"they only name groups": "--one-hot", "they are quantities": meant}
            yield either(f"the file declares {len(levels)} numbered categories in {title}", flags)
        return
    if len(levels) > max(5, len(cells.rows) / 2):
        evidence = f"{title} has {len(levels):,} levels in {len(cells.rows):,} rows"
        yield either(evidence, {"it is a name or an id": cells.dropping(k), "not": meant})
    if words and (words.codes >= 0).sum() == 1 and not (cells.is_small or k in cells.categorical):
        row = words.first(words.texts[0])
        flags = {"it is a slip": f"--ignore-lines {cells.rows[row]}", "it is a level": meant}
        yield either(f"{cells.place(row, k)}: only {quote(words.texts[0])} is text", flags)
    alike: dict[str, str] = {}
    for level in levels:
        other = alike.setdefault(loosely(level), level)
        if other != level and len(level) > 1:
            evidence = f"{title} has {quote(other)} and {quote(level)}; spell one level in one way"
            yield either(evidence, {"they are two": meant})
