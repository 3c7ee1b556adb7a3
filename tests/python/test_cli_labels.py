"""Each class gets its own name from a file of labels, or the file is refused."""

import numpy as np
import pytest
from PIL import Image

from fronts import giving, json_lines, program, saved

IMAGENET = ["tench, Tinca tinca", *(f"c{index}" for index in range(1, 1000))]
RUN = ("run", "model.onnx", "photo.png", "--labels", "labels.txt", "--top", "3")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("L", (8, 8)).save("photo.png")
    return tmp_path


def write_classifier(folder, classes, contents):
    giving(folder, -np.arange(classes, dtype=np.float32)[None])
    text = contents if isinstance(contents, str) else "\n".join(contents)
    saved(folder / "labels.txt", text.encode())


def labels_of(folder, classes, contents):
    write_classifier(folder, classes, contents)
    [result] = json_lines(*RUN)
    return [entry["label"] for entry in result["top"]]


@pytest.mark.parametrize(
    "contents",
    [
        "\ufeffant\r\nbee, queen \r\ncat\r\n",
        "ant\rbee, queen\rcat",
        "ant\nbee, queen\ncat\n\n \n",
        "\nant\n\nbee, queen\ncat",
        "\ufeff0 ant\n1  bee, queen\n\n2\tcat\n",
        "1 ant\n2 bee, queen\n3 cat",
        "1:ant\n2:bee, queen\n3:cat",
        '2,cat\n0,ant\n1,"bee, queen"',
        '"0","ant"\n"1","bee, queen"\n"2","cat"',
        "{0: 'ant',\n 1: 'bee, queen',\n 2: 'cat'}",
        "background\nant\nbee, queen\ncat",
        "0 __Background__\n1 ant\n2 bee, queen\n3 cat",
    ],
)
def test_label_files_as_people_save_them(folder, contents):
    assert labels_of(folder, 3, contents) == ["ant", "bee, queen", "cat"]


@pytest.mark.parametrize(
    "contents",
    [
        "label\nant\nbee, queen\ncat",
        'Class Name\nant\n"bee, queen"\ncat',
        "# insects, mostly\nant\nbee, queen\ncat",
        "name\nbackground\nant\nbee, queen\ncat",
        '\ufeffid,name\r\n0,ant\r\n1,"bee, queen"\r\n2,cat\r\n,\r\n',
        "id,name\n0,ant\n1,bee, queen\n2,cat",
        "Nummer;Tier\n1;ant\n2;bee, queen\n3;cat",
        "index label\n0 ant\n1 bee, queen\n2 cat",
        ',0\n0,ant\n1,"bee, queen"\n2,cat',
        "name\tclass_id\ncat\t2\nant\t0\nbee, queen\t1",
        'index,mid,display_name\n0,/m/1,ant\n1,/m/2,"bee, queen"\n2,/m/3,cat',
    ],
)
def test_a_header_is_dropped(folder, contents):
    assert labels_of(folder, 3, contents) == ["ant", "bee, queen", "cat"]


@pytest.mark.parametrize(
    "names",
    [
        ["0", "1", "2"],
        ["1 euro", "2 euros", "5 euros"],
        ["1 euro", "5 cent", "20 pence"],
        ["1 bear", "2 bears"],
        ["1 bear", "2 bears", "3 cubs"],
        ["0 bears", "1 bear", "2 bears"],
        ["1 person", "2 people", "3 people"],
        ["1 sheep", "2 sheep", "3 sheep"],
        ["none", "1 bear", "2 bears"],
        ["label", "box", "tape"],
        ["background", "ant", "bee"],
    ],
    ids=", ".join,
)
def test_what_may_be_a_name_stays_whole(folder, names):
    assert labels_of(folder, len(names), names) == names


@pytest.mark.parametrize("first", [None, 0, 1])
def test_imagenet_labels_fit_with_or_without_a_background(folder, first):
    def lines(*names):
        return names if first is None else [f"{n} {name}" for n, name in enumerate(names, first)]

    assert labels_of(folder, 1001, lines(*IMAGENET)) == ["background", *IMAGENET[:2]]
    assert labels_of(folder, 1000, lines("background", *IMAGENET)) == IMAGENET[:3]
    assert labels_of(folder, 1001, ["class_name", *lines(*IMAGENET)])[1:] == IMAGENET[:2]


@pytest.mark.parametrize(
    ("classes", "lines"),
    [
        (3, ["ant", "bee"]),
        (3, ["ant", "bee", "cat", "extra"]),
        (3, ["0 ant", "1 bee", "2 cat", "3 extra"]),
        (3, ["id,name", "0,ant", "1,bee"]),
        (3, ["1 bear", "2 bears"]),
        (1000, [*IMAGENET, "extra"]),
        (1001, [*IMAGENET, "extra"]),
        (1001, ["background", *IMAGENET, "extra"]),
        (1001, ["background", *IMAGENET[:-1]]),
    ],
)
def test_a_list_that_would_shift_names_is_refused(folder, classes, lines):
    write_classifier(folder, classes, lines)
    result = program(*RUN, status=1)
    assert f"{classes} classes, but labels.txt names" in result.stderr
    assert not result.stdout


def test_a_detectors_header_is_dropped_or_refused(folder):
    giving(folder, [[[[0, 2, 1, 0, 0, 1, 1]]]])
    for text in b"id,name\n1,ant\n2,bee", b"class_names\nant\n\nbee":
        saved(folder / "labels.txt", text)
        assert json_lines(*RUN)[0]["boxes"][0]["label"] == "bee"
    saved(folder / "labels.txt", b"label\nant\nbee")
    assert "may be a header or a class" in program(*RUN, status=1).stderr


def test_utf_16_labels_are_refused_by_name(folder):
    giving(folder, [1, 2])
    saved(folder / "labels.txt", "ant\nbee".encode("utf-16"))
    assert "UTF-16" in program(*RUN, status=1).stderr
