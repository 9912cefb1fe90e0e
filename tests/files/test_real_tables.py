"""Ids, gaps, categories and the like: each is read rightly, or pointed out with its flag."""

import numpy as np
import pytest

RNG = np.random.default_rng(0)
SIZES = RNG.uniform(1, 9, 30).round(1)


def table(header, first):
    rows = (f"{a},{b},{'ab'[i // 15]}\n" for i, (a, b) in enumerate(zip(first, SIZES, strict=True)))
    return header + "".join(rows)


@pytest.mark.parametrize(
    ("header", "first", "flag"),
    [
        ("Id,size,kind\n", range(1, 31), "--drop Id"),
        ("PassengerId,size,kind\n", [7, 3] * 15, "--drop PassengerId"),
        ("Unnamed: 0,size,kind\n", range(0, 90, 3), "--drop 1"),
        ("Sample number,size,kind\n", range(0, 90, 3), "--drop 1"),
        ("plant,size,kind\n", [*range(15), *range(50, 65)], "--drop plant"),
        ("", range(30), "--drop 1"),
        ("", RNG.permutation(30), "--drop 1"),
        ("", RNG.integers(10**6, 10**7, 30), "--drop 1"),
        ("label,size,kind\n", [0, 1] * 15, "--label"),
        ("Class,size,kind\n", [1, 2, 3] * 10, "--label"),
    ],
)
def test_a_column_that_is_no_feature_is_pointed_out(read, header, first, flag):
    [warning] = read(table(header, first)).warnings
    assert warning.endswith(flag)
    settled = {"label": "kind"} if flag == "--label" else {"drop": (flag.split()[1],)}
    assert read(table(header, first), **settled).warnings == ()


@pytest.mark.parametrize("name", ["acid", "width", "income", "x", "number of legs"])
def test_an_ordinary_column_draws_no_warning(read, name):
    assert read(table(f"{name},size,kind\n", RNG.choice(10**6, 30, replace=False))).warnings == ()


@pytest.mark.parametrize(
    "names", ["0,1,2,label", "1,2,3,4", "400,410,420,1", "2019,2020,2022,kind", "3,1,2,0"]
)
def test_a_header_of_numbers_is_never_a_sample_in_silence(read, names):
    body = "".join(f"{a},{a * a:.2f},1,{1 + (i > 3) + (i == 8)}\n" for i, a in enumerate(SIZES[:9]))
    try:
        said = read(f"{names}\n{body}").warnings[0]
    except ValueError as error:
        said = str(error)
    assert "--header" in said
    assert len(read(f"{names}\n{body}", header=True).rows) == 9
    assert read(body).warnings == ()


@pytest.mark.parametrize("mark", ["", "?", "NA", "nan", "N/A", "null", "-", "<NA>"])
@pytest.mark.parametrize("header", ["", "p,q,kind\n"])
def test_incomplete_rows_are_all_named_or_left_out(read, mark, header):
    text = header + f"1,{mark},0\n3,4,0\n{mark},{mark},1\n5,6,1\n7,8,{mark}\n"
    lines = ", ".join(str(line + bool(header)) for line in (1, 3, 5))
    with pytest.raises(ValueError, match=f"3 of 5.*--drop-missing to leave out lines {lines}$"):
        read(text)
    kept = read(text, drop_missing=True)
    assert (kept.X.tolist(), kept.labels.tolist()) == ([[3, 4], [5, 6]], [0, 1])
    assert kept.incomplete_rows == 3


def test_a_gap_counts_only_in_a_row_and_a_column_that_are_used(read):
    text = "p,q,kind\n1,?,a\n2,3,b\n?,4,c\n"
    assert read(text, drop=("q",), classes=("a", "b")).X.tolist() == [[1], [2]]


@pytest.mark.parametrize("mark", ["NA", "?", "NaT"])
def test_a_mark_among_text_labels_is_a_class_only_with_a_warning(read, mark):
    text = f"x,kind\n1,EU\n5,{mark}\n2,AS\n"
    assert "--drop-missing" in read(text).warnings[0]
    assert read(text, drop_missing=True).labels.tolist() == ["EU", "AS"]
    meant = read(text, drop_missing=True, classes=("EU", mark))
    assert (meant.labels.tolist(), meant.warnings) == (["EU", mark], ())


def test_a_point_among_digits_may_be_a_class(read):
    assert "--drop-missing" in read("5,1\n3,2\n4,.\n").warnings[0]
    assert read("5,1\n3,2\n4,.\n.,2\n", drop_missing=True).labels.tolist() == [1, 2]


def test_one_hot_gives_each_level_a_feature(read):
    text = "sign,size,doors,kind\n+,1.5,2,a\n-,NA,4,a\n -,2,more,b\n?,1,2,b\nnone,3,2.0,b\n"
    encoded = read(text, one_hot=True, drop_missing=True)
    assert encoded.feature_names == (
        *("sign=+", "sign=-", "sign=none", "size", "doors=2", "doors=more"),
    )
    assert encoded.X.tolist() == [[1, 0, 0, 1.5, 1, 0], [0, 1, 0, 2, 0, 1], [0, 0, 1, 3, 1, 0]]
    assert "'more' is text, so the column's numbers are levels too" in encoded.warnings[0]


def test_one_hot_finds_text_that_comes_late(read):
    encoded = read("2,7,a\n4,7,b\n" * 20_000 + "more,7,a\n" + "4,7,b\n" * 20_000, one_hot=True)
    assert encoded.columns == ("1=2", "1=4", "1=more", "2")
    assert encoded.X.sum(axis=0).tolist() == [20_000, 40_000, 1, 7 * 60_001]
    assert encoded.X[40_000].tolist() == [0, 0, 1, 7]


@pytest.mark.parametrize(
    ("cell", "message"), [("l.5", "text in a column of numbers"), ('"1,5"', "--decimal-comma")]
)
def test_one_hot_hides_no_slip(read, cell, message):
    with pytest.raises(ValueError, match=f"line 3, column 1.*{message}"):
        read(f"x,kind\n2.5,a\n{cell},b\n", one_hot=True)


@pytest.mark.parametrize(
    ("first", "words"),
    [
        ([f"name {i}" for i in range(30)], "--drop who"),
        (["Bern", "bern."] * 15, "different levels"),
    ],
)
def test_doubtful_levels_are_pointed_out(read, first, words):
    assert words in read(table("who,size,kind\n", first), one_hot=True).warnings[0]


def test_a_quoted_cell_may_span_lines_but_stray_quotes_swallow_no_row(read):
    note = '"red, round, small\n\nbruised, 2 days, old"'
    assert read(f"x,note,y\n1,ok,a\n2,{note},b\n3,,a\n", drop=("note",)).rows.tolist() == [2, 3, 6]
    for text in ('1,5",a\n2,"big,b\n3,5",a\n', '1,"big,a\n2,ok,b\n3,"big,a\n'):
        with pytest.raises(ValueError, match="swallows"):
            read(f"x,note,y\n{text}4,ok,b\n", drop=("note",))


def test_row_names_that_do_not_show_themselves_take_flags(read):
    text = "p,q,kind\n7,1,2,a\n3,3,4,b\n"
    with pytest.raises(ValueError, match="--header --drop 1"):
        read(text)
    assert read(text, header=True, drop=("1",)).X.tolist() == [[1, 2], [3, 4]]
