"""Each column's role: taken where one reading is sensible, and refused where two are."""

import re

import numpy as np
import pytest

from reflin._io.layout import Layout
from reflin._io.read import read_table

RNG = np.random.default_rng(0)
SIZES, DEPTHS = RNG.uniform(1, 9, (2, 30)).round(1).tolist()
KINDS = [0] * 15 + [1] * 15
X = [list(row) for row in zip(SIZES, DEPTHS, strict=True)]


def table(header, *columns):
    rows = (",".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))
    return header + "\n" * bool(header) + "".join(rows)


def refusal(read, text, **layout):
    """The flags that the refusal offers, each as a layout."""
    with pytest.raises(ValueError, match=", pass --") as caught:
        read(text, **layout)
    offered = re.findall(r"pass --(drop|features|label) ([^;.\s]+)", str(caught.value))
    return [{k: x if k == "label" else tuple(x.split(","))} for k, x in offered]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Id", range(1, 31)),
        ("PassengerId", RNG.choice(1000, 30, replace=False)),
        ("patient_id", [f"P{i}" for i in range(30)]),
        ("Unnamed: 0", range(0, 90, 3)),
        ("idx", range(30)),
        ("Serial No.", range(30, 0, -1)),
        ("#", range(1, 31)),
        ("filename", [f"{i}.png" for i in range(30)]),
    ],
)
def test_a_column_named_as_an_id_is_left_out(read, name, values):
    found = read(table(f"{name},size,depth,kind", values, SIZES, DEPTHS, KINDS))
    assert (found.X.tolist(), found.unused_columns) == (X, (name,))
    assert repr(name) in found.notes[0]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("", range(30)),
        ("", RNG.permutation(30)),
        ("", RNG.integers(10**6, 10**7, 30)),
        ("", [*range(15), *range(15)]),
        ("plant", np.sort(RNG.choice(99, 30, replace=False))),
        ("Sample number", RNG.choice(1000, 30, replace=False)),
        ("has_id", [0, 1] * 15),
        ("ID", np.arange(30) / 8),
    ],
)
def test_what_may_be_an_id_is_refused_with_a_flag_for_each_reading(read, name, values):
    text = table(name and f"{name},size,depth,kind", values, SIZES, DEPTHS, KINDS)
    dropping, keeping = refusal(read, text)
    assert read(text, **dropping).X.tolist() == X
    assert read(text, **keeping).X.tolist() == np.c_[values, X].tolist()


@pytest.mark.parametrize("name", ["acid", "humid", "income", "x", "number of legs"])
def test_an_ordinary_column_is_a_feature(read, name):
    found = read(table(f"{name},size,kind", RNG.choice(10**6, 30, replace=False), SIZES, KINDS))
    assert (found.feature_names, found.notes) == ((name, "size"), ())


@pytest.mark.parametrize(
    "columns",
    [
        [[1, 2, 3, 4], [3, 1, 4, 1], [0, 0, 1, 1]],
        [[1, 2, 3, 4, 5, 6], [2, 3, 3, 5, 5, 7], [3, 1, 4, 1, 5, 9], "aaabbb"],
        [range(1, 11), [2, 3, 3, 5, 5, 7, 1, 2, 9, 4], [1] * 5 + [-1] * 5],
        [range(30), KINDS],
        [np.arange(100) % 10, np.arange(100) // 10, np.arange(100) > 44],
        [[0, 0, 1, 1], [0, 1, 0, 1], [1, 0, 1, 0]],
        [*(np.arange(8) >> k & 1 for k in range(3)), [0] + [1] * 7],
    ],
)
@pytest.mark.parametrize("is_named", [False, True])
def test_a_textbooks_table_needs_no_flag(read, columns, is_named):
    header = ",".join(f"x{k}" for k in range(len(columns))) * is_named
    assert read(table(header, *columns)).X.T.tolist() == [list(x) for x in columns[:-1]]


@pytest.mark.parametrize("name", ["label", "Class", "TARGET", "class_label", "outcome", "y"])
def test_a_column_named_as_the_label_is_the_label(read, name):
    text = table(f"{name},size,smoker", KINDS, SIZES, [0, 1] * 15)
    assert (read(text).labels.tolist(), read(text).feature_names) == (KINDS, ("size", "smoker"))
    assert read(text, label="smoker").feature_names == (name, "size")


def test_y_beside_x_is_a_feature_and_a_last_id_is_no_label(read):
    found = read(table("y,x,side,id", SIZES, DEPTHS, KINDS, range(30)))
    assert (found.X.tolist(), found.labels.tolist()) == (X, KINDS)


@pytest.mark.parametrize(
    ("header", "last"),
    [
        ("overall_diagnosis,size,depth,smoker", [0, 1] * 15),
        ("class,size,depth,target", [0, 1] * 15),
        ("class,size,depth,survived", [0, 1] * 15),
        ("ill,size,depth,is_train", [0, 1] * 15),
        ("", [-1] * 20 + [-0.7] + [-1] * 9),
        ("", [0] * 20 + [3] + [0] * 9),
        ("", SIZES),
    ],
)
def test_two_columns_that_could_be_the_labels_are_refused(read, header, last):
    text = table(header, KINDS, SIZES, DEPTHS, last)
    readings = [read(text, **flags).labels.tolist() for flags in refusal(read, text)]
    assert sorted(readings) == sorted([KINDS, last])


@pytest.mark.parametrize(("classes", "off"), [(2, 0), (4, 0), (3, -1)])
def test_one_hot_labels_are_refused_until_a_flag_says_so(read, classes, off):
    kinds = np.arange(30) % classes
    text = table("", SIZES, DEPTHS, *np.where(np.eye(classes), 1, off)[kinds].T)
    block, last = (read(text, **flags) for flags in refusal(read, text))
    assert (block.X.tolist(), block.labels.tolist()) == (X, kinds.tolist())
    assert last.X.shape == (30, classes + 1)
    with pytest.raises(ValueError, match="single 1 in each row"):
        read(text, label="2-4")


@pytest.mark.parametrize("names", ["1,2,3,4", "400,410,420,1", "2019,2020,2022,kind", "3,1,2,0"])
def test_a_header_of_numbers_is_never_a_sample_in_silence(read, names):
    body = "".join(f"{a},{a * a:.2f},1,{1 + (i > 3)}\n" for i, a in enumerate(SIZES[:9]))
    with pytest.raises(ValueError, match=r"--header.*--no-header"):
        read(f"{names}\n{body}")
    assert len(read(f"{names}\n{body}", header=True).rows) == len(read(body).rows) == 9
    assert read(f"0,1,2,label\n{body}").feature_names == ("0", "1", "2")


@pytest.mark.parametrize("name", ["Total", "9"])
def test_a_row_of_totals_is_no_class(read, name):
    text = table("", [*SIZES, sum(SIZES)], [*DEPTHS, sum(DEPTHS)], [*KINDS, name])
    with pytest.raises(ValueError, match=r"totals.*--ignore-lines 31"):
        read(text)


def test_a_stray_word_among_numbered_classes_is_no_class(read):
    with pytest.raises(ValueError, match=r"line 30.*unless 'l' is a class"):
        read(table("", SIZES, DEPTHS, [*KINDS[:-1], "l"]))


def test_features_chooses_columns_by_name_position_or_range(read):
    text = table("Id,size,depth,note,side", range(30), SIZES, DEPTHS, "n" * 30, KINDS)
    for features in ("depth", "size"), ("2-3",):
        assert read(text, features=features).X.tolist() == X
    assert read(text, features=("Id",)).X.ravel().tolist() == list(range(30))
    assert read(table("", KINDS, SIZES, DEPTHS), features=("2-3",)).labels.tolist() == KINDS
    for features, message in (("side",), "--label"), (("3-2",), "count from 1 to 5"):
        with pytest.raises(ValueError, match=message):
            read(text, features=features)


@pytest.fixture
def read_classes(tmp_path):
    def read(texts, **layout):
        for name, text in texts.items():
            (tmp_path / name).write_text(text)
        return read_table([tmp_path / name for name in texts], Layout(**layout))

    return read


def test_a_file_for_each_class(read_classes):
    boys = table("No,size,depth,hand", range(15), SIZES[:15], DEPTHS[:15], "l" * 15)
    girls = table("No,size,depth,hand", range(15, 30), SIZES[15:], DEPTHS[15:], "lrr" * 5)
    texts = {"boys.txt": "Class 4b\n" + boys, "girls.txt": girls}
    found = read_classes(texts, drop=("hand",))
    assert (found.X.tolist(), found.labels.tolist()) == (X, ["boys"] * 15 + ["girls"] * 15)
    found = read_classes(texts, one_hot=True, features=("size", "hand"))
    assert found.X[:, 1:].sum(axis=0).tolist() == [20, 10]
    assert read_classes({"2.txt": "1 2\n", "10.txt": "3 4\n"}).labels.tolist() == [2, 10]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ({"a.txt": "1,2\n", "b.txt": "1,2,3\n"}, "b.txt has the columns '1', '2', '3'"),
        ({"a.txt": "p,q\n1,2\n", "b.txt": "q,p\n1,2\n"}, "b.txt has the columns 'q', 'p'"),
        ({"a.txt": "1,2\n", "b.txt": "1,2\n3,?\n"}, "b.txt, line 2, column 2"),
        ({"a.txt": "1,2\n", "a.csv": "3,4\n"}, "a name of its own"),
        ({"train.csv": "1,2\n", "test.csv": "3,4\n"}, "--test"),
        ({"a.txt": table("", SIZES, KINDS), "b.txt": table("", DEPTHS, KINDS)}, "--drop 2"),
        ({"a.txt": table("", [1] * 30, SIZES), "b.txt": table("", [2] * 30, DEPTHS)}, "--drop 1"),
    ],
)
def test_files_that_are_not_one_class_each_are_refused(read_classes, texts, message):
    with pytest.raises(ValueError, match=message):
        read_classes(texts)
