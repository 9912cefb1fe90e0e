import csv
import gzip
import io
import re
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reflin._io import limits
from reflin._io.formats import rows
from reflin._io.layout import Expected, Layout
from reflin._io.read import read_table

HEADER = "length,width,kind\n"
BODY = "1.5,2,été\n-3,0.25,b\n4,5.5,été\n6,7,b\n"
CLEAN = HEADER + BODY
X = [[1.5, 2], [-3, 0.25], [4, 5.5], [6, 7]]
LABELS = ["été", "b", "été", "b"]
SEMICOLONS = CLEAN.replace(",", ";")


def lines(*numbers):
    return {"ignore_lines": tuple(range(n, n + 1) for n in numbers)}


SAME = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": SEMICOLONS,
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "padded": CLEAN.replace(",", " , "),
    "padded with tabs": CLEAN.replace(",", ",\t"),
    "quoted": re.sub("[^,\n]+", r'"\g<0>"', CLEAN),
    "quoted and padded": re.sub("[^,\n]+", r' "\g<0>" ', CLEAN),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n   \n,,\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator on some rows": CLEAN.replace("b\n", "b,\n"),
    "trailing separator on most rows": CLEAN.replace("\n", ",\n").replace("kind,", "kind"),
    "separate accents": unicodedata.normalize("NFD", CLEAN),
    "exponents": CLEAN.replace("1.5", "15E-1").replace("-3", "-.3e+1"),
    "typeset signs": CLEAN.replace("-3", "−3").replace("1.5", "１．５"),
    "declared separator": "sep=;\n" + SEMICOLONS,
}


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("name", SAME)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, name, zipped):
    table = read(gzip.compress(SAME[name].encode(), mtime=0) if zipped else SAME[name])
    assert (table.X.tolist(), table.labels.tolist()) == (X, LABELS)
    assert table.feature_names == ("length", "width")


@pytest.mark.parametrize("name", SAME)
def test_and_likewise_without_its_header(read, name):
    table = read(re.sub('[ "]*length[^\r\n]*', "", SAME[name]))
    assert (table.X.tolist(), table.labels.tolist()) == (X, LABELS)
    assert table.feature_names is None


def above(text):
    return lambda table, between: text.replace(",", between) + table


AROUND = {
    "title": above("Survey of the north wood\n"),
    "title with a year": above("Survey 2024\n\n"),
    "title with a time": above("Exported 12:30\n=====\n"),
    "padded title": above("Survey,,\n,,\n"),
    "comments": above("# seed 42\n% in metres\n// 1,2\n"),
    "a long preamble": above("# a note\n" * 100),
    "comments among the rows": lambda x, _: x.replace("b\n", "b\n# checked, 2 days on\n"),
    "a sample made a comment": lambda x, between: x + "#9,9,b\n# 9,9,b\n".replace(",", between),
    "empty rows": lambda x, between: x.replace("\n", f"\n\n{between * 2}\n"),
    "decimal commas": lambda x, _: re.sub(r"(\d)\.(\d+)", r'"\1,\2"' if "," in x else r"\1,\2", x),
}


@pytest.mark.parametrize("header", [HEADER, ""])
@pytest.mark.parametrize("between", ",;\t| ")
@pytest.mark.parametrize("name", AROUND)
def test_what_surrounds_a_table_changes_nothing(read, name, between, header):
    text = AROUND[name]((header + BODY).replace(",", between), between)
    table = read(text, decimal_comma=(name, between) == ("decimal commas", " ") or None)
    assert (table.X.tolist(), table.labels.tolist()) == (X, LABELS)
    assert table.feature_names == (("length", "width") if header else None)
    assert len(table.rows) + table.skipped.total() + bool(header) == text.count("\n")


@pytest.mark.parametrize(
    "top",
    [
        "Year,2024\nBy,me,\n" + HEADER,
        "Size,,Class\n" + HEADER,
        "The,north,wood\n" + HEADER,
        "# " + HEADER,
    ],
)
@pytest.mark.parametrize("between", ", ")
def test_the_header_is_found_below_details_or_in_a_comment(read, top, between):
    table = read((top + BODY).replace(",", between))
    assert (table.X.tolist(), table.feature_names) == (X, ("length", "width"))


def test_what_was_settled_is_told(read):
    table = read("Survey\n" + SEMICOLONS.replace(".", ",") + "# end\n")
    assert table.notes == (
        "Taken for a title or a comment: lines 1,7",
        "The numbers have decimal commas",
    )


@pytest.mark.parametrize("labels", [["#ff0000", "#00ff00"], ["#", "%"], ["1 star", "2 stars"]])
def test_a_label_is_no_comment_and_is_not_split(read, labels):
    table = read("".join(f"{labels[i % 2]}\t{i}.5\t7\n" for i in range(4)), label="1")
    assert (table.labels.tolist(), table.X.shape) == (labels * 2, (4, 2))


AMBIGUOUS = {
    "units": (HEADER + "cm,cm,\n" + BODY, "--ignore-lines 2;", lines(2)),
    "title like a short header": ("Wood, north\n" + BODY, "--ignore-lines 1$", lines(1)),
    "footer": (CLEAN + "The end\n", "--ignore-lines 6$", lines(6)),
    "decimal commas between spaces": (
        CLEAN.replace(",", " ").replace(".", ","),
        "--decimal-comma",
        {"decimal_comma": True},
    ),
    "totals": (
        "n," + HEADER + re.sub("(?m)^(?=.)", "p,", BODY) + "Total,8.5,14.75,\n",
        "line 6",
        {"drop": ("n",), **lines(6)},
    ),
    "cp1252": (CLEAN.encode("cp1252"), "--encoding", {"encoding": "cp1252"}),
    "utf-16": (CLEAN.encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
    "letter case": (CLEAN.replace("7,b", "7,B"), "--merge-labels", {"merge_labels": True}),
    "full stop": (CLEAN.replace("7,b", "7,b."), "--merge-labels", {"merge_labels": True}),
    "unseen mark": (CLEAN.replace("7,b", "7,b\u200b"), "--merge-labels", {"merge_labels": True}),
    "years as names": ("2019,2020,kind\n" + BODY, "--header", {"header": True}),
    "one name a number": ("length,2020,kind\n" + BODY, "--header", {"header": True}),
    "pandas' names": ("0,1,2\n" + BODY, "--header", {"header": True}),
    "row index": (re.sub("(?m)^(?=.)", "9,", CLEAN)[1:], "--drop 1", {"drop": ("1",)}),
    "text id": (re.sub("(?m)^(?=.)", "id,", BODY), "--drop 1", {"drop": ("1",)}),
    "label first": (re.sub("(.*),(.*)", r"\2,\1", CLEAN), "--label kind", {"label": "kind"}),
    "colons": (BODY.replace(",", ":"), "--delimiter", {"delimiter": ":"}),
}


@pytest.mark.parametrize("name", AMBIGUOUS)
def test_an_ambiguous_file_names_the_flag_that_settles_it(read, name):
    content, message, layout = AMBIGUOUS[name]
    with pytest.raises(ValueError, match=message):
        read(content)
    table = read(content, **layout)
    assert (table.X.tolist(), table.labels.tolist()) == (X, LABELS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("\n \n", "no rows"),
        (HEADER, "no samples"),
        (CLEAN.replace("0.25", "NaN"), r"line 3, column 2 \('width'\): the value is missing"),
        (CLEAN.replace("0.25", "-inf"), "line 3, column 2.*finite"),
        (CLEAN.replace("0.25", "1e999"), "line 3, column 2.*finite"),
        (CLEAN.replace("0.25", ""), "line 3, column 2.*missing"),
        (CLEAN.replace("0.25", "2024_01"), "line 3, column 2.*not a number"),
        (CLEAN.replace("0.25", '"1,234.5"'), "line 3, column 2.*thousands"),
        *((CLEAN.replace("0.25", x), "line 3.*no unit") for x in ("$2", "(2.8)", "2-", "2 484")),
        (BODY.replace("1.5", "n/a"), "line 1, column 1: the value is missing"),
        ("?,?,b\n" + BODY, "line 1, column 1: the value is missing"),
        ("l.5,Z,b\n" + BODY, "line 1 is like a header, but 'b' is a class"),
        (CLEAN.replace("7,b", "7,"), "line 5, column kind: the label is missing"),
        ("1,0\n2,1\n3,NA\n", "line 3, column 2: the label is missing"),
        (HEADER + "1,5,2,5,a\n3,5,4,5,b\n", "3 cells, but the rows below have 5.*decimal comma"),
        (CLEAN + "1,2\n", "line 6 has 2 cells"),
        (CLEAN + "1,2,b,4\n", "line 6 has 4 cells"),
        ("1,2,3,b\n" + BODY, "line 1 has 4 cells"),
        (CLEAN.replace(",b\n4", ',"b\n4'), "line 3 opens a quote"),
        (CLEAN + HEADER + BODY, "repeated, pass --ignore-lines 6"),
        ("1,2\n" + BODY, "line 1 has 2 cells"),
        ("1;2;b\n" + BODY, "line 1 has 1 cell"),
        ("1,5;2.5;a\n3;4;b\n", "'2.5' is not a number beside decimal commas"),
        ("1,500;2;a\n3;4,250;b\n", "--decimal-comma; if it groups thousands"),
        ("1.200;2;a\n980;4;b\n", "may group thousands.*--no-decimal-comma"),
        ("a,a,kind\n" + BODY, "both named 'a'"),
        (CLEAN.replace("b\n", "b\0\n"), "line 3 holds a NUL"),
        ("0,1,2,3\n5,6,7,1\n8,9,1,0\n", "as pandas does"),
        ("1,0.5\n0,0.7\n1,0.9\n", "like a measurement.*--label"),
        ("".join(f"1,0,name {i}\n" for i in range(20)), "or an id.*--label"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "damaged or cut short"),
        ("<!DOCTYPE html><p>403</p>", "HTML"),
    ],
)
def test_bad_input_is_refused_in_one_line_with_its_place(read, content, message):
    with pytest.raises(ValueError, match=rf"data\.csv: .*{message}") as caught:
        read(content)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ({"label": "0"}, "count from 1 to 3"),
        ({"label": "colour"}, "no column is named 'colour'"),
        ({"drop": ("length", "2")}, "at least one other column"),
        ({"classes": ("b", "c")}, "no row has the label 'c'"),
        ({"encoding": "klingon"}, "not a known text encoding"),
        ({"decimal_comma": True}, "'1.5' is not a number beside decimal commas"),
    ],
)
def test_options_that_do_not_fit_the_file_are_refused(read, layout, message):
    with pytest.raises(ValueError, match=message):
        read(CLEAN, **layout)


def test_every_line_is_accounted_for(read):
    table = read("Survey\n" + CLEAN + "\n,,\n8,9,c\n1,1,b\n", classes=("b", "été"), **lines(1))
    assert table.rows.tolist() == [3, 4, 5, 6, 10]
    assert table.skipped == {"ignored_lines": 1, "blank_rows": 2, "other_class_rows": 1}


def test_classes_does_not_hide_a_near_miss(read):
    with pytest.raises(ValueError, match="--merge-labels"):
        read(CLEAN + "1,1,B\n", classes=("b", "été"))
    assert read(CLEAN + "1,1,B\n", merge_labels=False).labels[-1] == "B"


def test_a_late_fraction_or_fault_is_not_missed(read):
    pixels = "0,255,0\n3,4,1\n" * 10_000
    assert read(pixels).X.dtype == np.uint8
    assert read(pixels + "1.6,256,1\n").X[[0, -1]].tolist() == [[0, 255], [1.6, 256]]
    with pytest.raises(ValueError, match="line 20001, column 2"):
        read(pixels + "1,x,1\n3,4,1\n")


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["-1", "+1", "1.0"], [-1, 1, 1]),
        (["0.5", "2", "2"], [0.5, 2.0, 2.0]),
        (["007", "7", "7"], ["007", "7", "7"]),
        (["9007199254740993", "9007199254740992"], ["9007199254740993", "9007199254740992"]),
        (["-", "+", "=1+1"], ["-", "+", "=1+1"]),
    ],
)
def test_labels_are_numbers_only_when_nothing_is_lost(read, cells, labels):
    assert read("x,y\n" + "".join(f"1,{cell}\n" for cell in cells)).labels.tolist() == labels


@pytest.mark.parametrize("labels", ["0001", "0111", "nyyy", "abcd"])
def test_a_truth_table_needs_no_flag(read, labels):
    text = "".join(f"{i // 2},{i % 2},{label}\n" for i, label in enumerate(labels))
    assert len(read(text).X) == 4


def test_a_note_may_span_lines_in_a_column_left_out(read):
    table = read('x,y,note\n1,a,"two\nlines"\n2,b,\n', drop=("note",))
    assert (table.labels.tolist(), table.rows.tolist()) == (["a", "b"], [2, 4])


def test_a_second_file_is_matched_to_the_model(read):
    model = Expected(
        feature_count=2,
        feature_names=("length", "width"),
        classes=np.array(["1", "x"]),
        needs_labels=False,
    )
    assert read("id,Width,length\nq,2,1\n", model).X.tolist() == [[1, 2]]
    assert read("1,2\n", model).label_column is None
    assert read("3,2,1\n", model).labels.tolist() == ["1"]
    for content, message in [
        ("length,height\n1,2\n", "needs columns named 'width'"),
        ("1,2,3\n", "not one of the model's classes.*--label"),
        ("1,2,3,4\n", "takes 2 features"),
    ]:
        with pytest.raises(ValueError, match=message):
            read(content, model)


def test_limits_hold_for_plain_and_unpacked_text(read, monkeypatch):
    with pytest.raises(ValueError, match="limit is 1,000 classes"):
        read("".join(f"1,c{i}\n" for i in range(1001)), label="2")
    monkeypatch.setattr(rows, "MAX_LINE_CHARACTERS", 100)
    with pytest.raises(ValueError, match="line 1 is past 100 characters"):
        read("1," * 100)
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    for content in (BODY * 100, gzip.compress(BODY.encode() * 100, mtime=0)):
        with pytest.raises(ValueError, match="the limit is"):
            read(content)


@given(
    st.lists(st.lists(st.floats(-1e300, 1e300), min_size=2, max_size=2), min_size=1, max_size=9),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    st.sampled_from(["a", "a, b", 'say "x"', "a;b", "猫 1"]),
    st.booleans(),
)
def test_what_csv_writes_comes_back_exactly(tmp_path_factory, X, delimiter, quoting, label, header):
    text = io.StringIO()
    table = [["p", "q", "r"]] * header + [[*row, label] for row in X]
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows(table)
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(text.getvalue().encode())
    result = read_table(path, Layout())
    assert (result.X.tolist(), result.labels.tolist()) == (X, [label] * len(X))
