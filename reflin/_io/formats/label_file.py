"""Labels in a file of their own, in the order of the samples."""

from dataclasses import replace
from pathlib import Path

from reflin._io.formats.arrays import coded_labels, parse_npy
from reflin._io.formats.idx import parse_idx
from reflin._io.formats.rows import Rows
from reflin._io.formats.source import Stream, format_of, open_data
from reflin._io.layout import Layout
from reflin._io.table.cells import Cells
from reflin._io.table.coded import Coded, Coder
from reflin._io.table.columns import Columns, quote
from reflin._io.table.numbers import looks_numeric
from reflin._io.table.roles import named_labels


def read_labels(path: Path, layout: Layout, samples: Cells) -> Coded:
    with open_data(path) as stream:
        layout = replace(layout, ignore_lines=())  # those are lines of the samples' file
        kind = format_of(stream, layout)
        if kind == "text":
            return _from_text(stream, layout, samples)
        if kind not in ("npy", "idx") or layout.label is not None:
            raise ValueError("--label-file takes text, or without --label .npy or IDX")
        labels = parse_npy(stream) if kind == "npy" else parse_idx(stream)
        return coded_labels(labels, len(samples.rows))


def _from_text(stream: Stream, layout: Layout, samples: Cells) -> Coded:
    source, count = Rows(stream, layout), len(samples.rows)
    rows = iter(source)
    if (first := next(rows, None)) is None:
        raise ValueError("the file holds no rows")
    second = next(rows, None)
    coder, has_names = Coder(), False
    if second is None:  # all on one line
        coder.add(first.cells)
    else:
        width = len(second.cells)
        names = [""] * (width - len(first.cells) == 1 and first.starts_quoted) + first.cells
        is_spaced = source.delimiter == " " and layout.label is None and not first.starts_quoted
        has_names = not is_spaced and not names[0].strip()  # a row index, from pandas or R
        if layout.label is not None:
            column = Columns(len(names), names).find([layout.label], "--label")[0]
        elif named := named_labels(Columns(len(names), names), range(len(names))):
            column, is_spaced = named[-1], is_spaced and len(names) == 1
        elif is_spaced or not "".join(second.cells[1:]).strip() or (has_names and width == 2):
            column = int(has_names)
        else:
            raise ValueError(f"there are {width} columns; name the one of labels with --label")
        for start in ([first._replace(cells=names), second], rows):
            for row in start:
                if not is_spaced and len(row.cells) != width:
                    raise ValueError(f"line {row.line} does not have {width} cells")
                coder.add([" ".join(row.cells) if is_spaced else row.cells[column]])
    labels = coder.coded()
    if layout.label is None and len(labels.texts) > max(10, count / 2):
        raise ValueError(
            f"there are {len(labels.texts):,} different labels, like measurements or ids. "
            "Name the column of classes with --label, even if it is the only one"
        )

    # Only a header can make one line too many, and a header must not hide one too few.
    top, found = labels.texts[0], len(labels.codes)
    is_alone = (labels.codes == 0).sum() == 1
    is_name = has_names or (is_alone and not looks_numeric(top))
    is_default_name = top == "0" and samples.columns.names is not None  # pandas' for a Series
    if found == count + 1 and (is_name or is_default_name) and layout.header is not False:
        return labels.take(slice(1, None))
    if found != count:
        raise ValueError(f"there are {count:,} samples but {found:,} labels")
    if is_name and layout.header is not False and count > 4:
        raise ValueError(
            f"only the first line has {quote(top)}. If that is a header, a label is missing and "
            "the others may be out of step. If it is a label, pass --no-header or add a header"
        )
    return labels
