"""Gaps and categories: each is read rightly, or refused with the flag that settles it."""

import pytest


@pytest.mark.parametrize("mark", ["", "?", "NA", "nan", "N/A", "null", "-", "<NA>"])
@pytest.mark.parametrize("header", ["", "p,q,kind\n"])
def test_incomplete_rows_are_all_named_or_left_out(read, mark, header):
    text = header + f"1,{mark},0\n3,4,0\n{mark},{mark},1\n5,6,1\n7,8,{mark}\n"
    lines = ", ".join(str(line + bool(header)) for line in (1, 3, 5))
    with pytest.raises(ValueError, match=f"3 of 5.*--drop-missing to leave out lines {lines}$"):
        read(text)
    kept = read(text, drop_missing=True)
    assert (kept.X.tolist(), kept.labels.tolist()) == ([[3, 4], [5, 6]], [0, 1])
    assert kept.skipped["incomplete_rows"] == 3


def test_a_gap_counts_only_in_a_row_and_a_column_that_are_used(read):
    text = "p,q,kind\n1,?,a\n2,3,b\n?,4,c\n"
    assert read(text, drop=("q",), classes=("a", "b")).X.tolist() == [[1], [2]]


@pytest.mark.parametrize("mark", ["NA", "?", "NaT", "NULL", "#N/A", "#VALUE!", "-"])
@pytest.mark.parametrize("classes", [("EU", "AS"), ("1", "2")])
def test_a_mark_is_a_class_only_on_request(read, mark, classes):
    text = f"x,kind\n1,{classes[0]}\n5,{mark}\n2,{classes[1]}\n"
    with pytest.raises(ValueError, match=r"line 3.*--classes.*--drop-missing"):
        read(text)
    assert read(text, drop_missing=True).rows.tolist() == [2, 4]
    assert read(text, classes=(classes[0], mark)).labels.tolist() == [classes[0], mark]


def test_no_two_labels_are_merged_unseen(read):
    text = "1,3.1\n2,3.10\n3,3.1\n4,2\n"
    with pytest.raises(ValueError, match=r"--merge-labels.*--no-merge-labels"):
        read(text)
    assert read(text, merge_labels=False).labels.tolist() == ["3.1", "3.10", "3.1", "2"]
    assert read(text, merge_labels=True).labels.tolist() == [3.1, 3.1, 3.1, 2]
    assert read("1,1\n2,1.0\n3,1\n4,2\n").notes == ("Taken for one class: '1.0' and '1'",)


def test_one_hot_gives_each_level_a_feature(read):
    text = "sign,size,doors,kind\n+,1.5,2,a\n-,NA,4,a\n -,2,more,b\n?,1,2,b\nnone,3,2.0,b\n"
    encoded = read(text, one_hot=True, drop_missing=True)
    assert encoded.feature_names == (
        *("sign=+", "sign=-", "sign=none", "size", "doors=2", "doors=more"),
    )
    assert encoded.X.tolist() == [[1, 0, 0, 1.5, 1, 0], [0, 1, 0, 2, 0, 1], [0, 0, 1, 3, 1, 0]]


def test_one_hot_finds_text_that_comes_late(read):
    text = "2,7,a\n4,7,b\n" * 20_000 + "more,7,a\n" + "4,7,b\n" * 20_000
    with pytest.raises(ValueError, match=r"--ignore-lines 40001.*--features 1-2"):
        read(text, one_hot=True)
    encoded = read(text, one_hot=True, features=("1-2",))
    assert encoded.columns == ("1=2", "1=4", "1=more", "2")
    assert encoded.X.sum(axis=0).tolist() == [20_000, 40_000, 1, 7 * 60_001]
    assert encoded.X[40_000].tolist() == [0, 0, 1, 7]


@pytest.mark.parametrize(
    ("cell", "message"), [("l.5", "text, not a number"), ('"1,500"', "--decimal-comma")]
)
def test_one_hot_hides_no_slip(read, cell, message):
    with pytest.raises(ValueError, match=f"line 3, column 1.*{message}"):
        read(f"x,kind\n2.5,a\n{cell},b\n", one_hot=True)


@pytest.mark.parametrize(
    ("first", "words"),
    [
        ([f"name {i}" for i in range(30)], "--drop who"),
        (["Bern", "bern."] * 15, "'Bern' and 'bern.'"),
    ],
)
def test_doubtful_levels_are_refused(read, first, words):
    text = "who,kind\n" + "".join(f"{x},{'ab'[i // 15]}\n" for i, x in enumerate(first))
    with pytest.raises(ValueError, match=words):
        read(text, one_hot=True)
    assert len(read(text, one_hot=True, features=("who",)).columns) == len(set(first))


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
