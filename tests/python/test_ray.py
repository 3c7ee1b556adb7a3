"""The predictor for Ray Data, on a real Ray instance."""

import ipaddress
import os
import runpy
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx import helper
from PIL import Image

import dwell
from fronts import convolution, identity, model_bytes, saved, sum_and_difference
from heads import NAMES, constant_model, description, scene, table_of
from local_ray import local_ray
from snippets import PAGES, furnish, run_python

EXAMPLE = Path(__file__).parents[2] / "examples/ray/label_images.py"
ROWS = np.arange(12, dtype=np.float32).reshape(4, 3)


@pytest.fixture(scope="module")
def ray():
    # Ray only counts CPUs. Four leave room for other tasks beside an actor that reserves three.
    with local_ray(cpus=4) as module:
        yield module


@pytest.fixture
def predictor(ray):
    from dwell.ray import Predictor

    return Predictor


@pytest.mark.parametrize("batch", ["n", 1])
def test_outputs_replace_inputs_and_other_columns_stay(predictor, batch):
    predict = predictor(dwell.load(identity([batch, 3])), ["pixels"])
    result = predict({"id": np.arange(4), "pixels": ROWS})
    assert list(result) == ["id", "y"]
    assert_array_equal(result["y"], ROWS, strict=True)


def test_columns_go_by_the_inputs_names(predictor):
    result = predictor(dwell.load(sum_and_difference()))({"a": ROWS, "b": 3 * ROWS})
    assert_array_equal(result["difference"], 2 * ROWS)


def test_rows_of_different_sizes(predictor):
    rows = np.fromiter([ROWS[0], ROWS[1, :2]], object)
    result = predictor(dwell.load(identity(["n", "width"])))({"x": rows})
    assert [row.tolist() for row in result["y"]] == [[0, 1, 2], [3, 4]]


def test_a_model_that_mixes_its_batch_runs_row_by_row(predictor):
    node = helper.make_node("Reshape", ["x", "flat"], ["y"])
    contents = model_bytes([node], {"x": ["n", 3]}, {"y": ["all"]}, flat=np.int64([-1]))
    assert_array_equal(predictor(dwell.load(contents))({"x": ROWS})["y"], ROWS, strict=True)


def test_a_row_does_not_depend_on_its_neighbours(predictor):
    nodes = [helper.make_node("ReduceMax", ["x"], ["m"]), helper.make_node("Div", "xm", "y")]
    contents = model_bytes(nodes, {"x": ["n", 3]}, {"y": ["n", 3]})
    assert predictor(dwell.load(contents))({"x": ROWS})["y"][:, 2].tolist() == [1] * 4


def test_a_count_of_findings_is_no_batch_whatever_the_file_says(predictor):
    nodes = [
        helper.make_node("Greater", ["x", "zero"], ["found"]),
        helper.make_node("NonZero", ["found"], ["columns"]),
        helper.make_node("Transpose", ["columns"], ["places"]),
        helper.make_node("GatherND", ["x", "places"], ["y"]),
    ]
    contents = model_bytes(nodes, {"x": ["n", 3]}, {"y": ["n"]}, zero=np.float32(0))
    result = predictor(dwell.load(contents))({"x": np.float32([[9, 8, 0], [0, 0, 0]])})
    assert [row.tolist() for row in result["y"]] == [[9, 8], []]


@pytest.mark.parametrize(
    ("shape", "columns", "message"),
    [
        ([2, 3], None, "free or 1"),
        ([1, 3], "x", "a list"),
        ([1, 3], ["z"], "no column 'z'"),
        ([1, 3], ["x"], "'y' would overwrite"),
    ],
)
def test_refusals(predictor, shape, columns, message):
    with pytest.raises(dwell.InputError, match=message):
        predictor(dwell.load(identity(shape)), columns)({"x": ROWS, "y": ROWS})


def test_no_row_is_lost_when_a_worker_is_killed(ray, predictor, tmp_path):
    grave = tmp_path / "killed"

    class Mortal(predictor):
        def __call__(self, batch):
            if 40 in batch["id"] and not grave.exists():
                grave.write_text(str(os.getpid()))
                os.kill(os.getpid(), signal.SIGKILL)
            facts = {"pid": os.getpid(), "threads": self._model.explain()["threads"]}
            rows = len(batch["id"])
            return super().__call__(batch) | {k: np.full(rows, v) for k, v in facts.items()}

    # The workers cannot open the file.
    path = saved(tmp_path / "model.onnx", convolution([1, 8, 2, 2]))
    model = dwell.load(path)
    path.unlink()
    items = [{"id": i, "x": np.full((8, 2, 2), i, np.float32)} for i in range(80)]
    results = ray.data.from_items(items, override_num_blocks=8).map_batches(
        Mortal,
        fn_constructor_args=[model],
        batch_size=5,
        num_cpus=3,
        compute=ray.data.ActorPoolStrategy(size=1),
    )
    rows = results.take_all()

    assert sorted(row["id"] for row in rows) == list(range(80))
    assert all((row["y"] == 8 * row["id"]).all() for row in rows)
    workers = {row["pid"] for row in rows}
    assert len(workers) == 2
    assert int(grave.read_text()) in workers
    assert {row["threads"] for row in rows} == {3}


def test_a_task_answers_nv12_frames_on_the_cluster(ray, predictor, tmp_path):
    import pyarrow.parquet

    model = dwell.load(constant_model(scene("segment").v8(), description("segment")))
    task = dwell.Task(model, score=0.72)
    form = {"form": "nv12", "matrix": "bt709", "range": "limited"}
    frames = [np.zeros((3 * size, 4 * size), np.uint8) for size in (20, 20, 30, 40, 50)]
    items = [{"id": number, "image": frame} for number, frame in enumerate(frames)]
    ray.data.from_items(items, override_num_blocks=2).map_batches(
        predictor,
        fn_constructor_args=[task],
        fn_constructor_kwargs={"frame": form},
        batch_size=2,
        compute=ray.data.ActorPoolStrategy(size=1),
    ).write_parquet(tmp_path)

    rows = sorted(pyarrow.parquet.read_table(tmp_path).to_pylist(), key=lambda row: row["id"])
    for row, frame in zip(rows, frames, strict=True):
        boxes = task(dwell.Frame(frame, **form)).boxes
        assert [*row] == ["id", "boxes"]
        assert [box["label"] for box in row["boxes"]] == NAMES
        assert_array_equal([box["corners"] for box in row["boxes"]], table_of(boxes)[:, :4])
        runs = row["boxes"][0]["mask"]["runs"]
        assert_array_equal(np.repeat(runs[::2], runs[1::2]), boxes[0].mask.pixels.ravel())


@pytest.mark.parametrize(
    ("decoder", "shape", "column", "expected"),
    [
        ("embedding", (1, 3), "embedding", [0, 1, 2]),
        ("raw", (1, 3), "output0", [0, 1, 2]),
        ("classes", (1, 3), "top", [{"index": 2, "label": None, "score": 2}]),
        ("class-map", (1, 96, 128), "class_map", [[6208]]),
        ("yolo-e2e", (1, 0, 6), "boxes", []),
    ],
)
def test_each_kind_of_answer_has_its_column(predictor, decoder, shape, column, expected):
    output = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    task = dwell.Task(dwell.load(constant_model([output])), decoder, std=255, top=1)
    result = predictor(task, ["pixels"])({"pixels": np.zeros((2, 1, 1, 3), np.uint8)})
    assert {name: rows.tolist() for name, rows in result.items()} == {column: [expected] * 2}


@pytest.mark.parametrize(("cpus", "asked", "threads"), [(0.5, None, 1), (1, 3, 3)])
def test_threads(ray, predictor, monkeypatch, cpus, asked, threads):
    context = type(ray.get_runtime_context())
    monkeypatch.setattr(context, "get_actor_id", lambda _: "actor")
    monkeypatch.setattr(context, "get_assigned_resources", lambda _: {"CPU": cpus})
    model = predictor(dwell.load(convolution(), threads=asked))._model
    assert model.explain()["threads"] == threads


def test_workers_may_take_another_device_than_the_driver(predictor):
    model = dwell.load(convolution())
    assert predictor(model, device="reference")._model.explain()["device"] == "reference"
    with pytest.raises(dwell.DeviceError, match="'f16' needs a GPU"):
        predictor(model, precision="f16")


def test_the_example_labels_a_folder(ray, tmp_path, monkeypatch):
    import pyarrow.parquet

    photos = tmp_path / "photos"
    photos.mkdir()
    colours = {"red": "a.jpg", "green": "b.PNG", "blue": "c.png"}
    for colour, name in colours.items():
        Image.new("RGB", (20, 30), colour).save(photos / name)
    (photos / "damaged.jpg").write_bytes(b"no picture")
    (tmp_path / "labels.txt").write_text("\n".join(["background", *colours, "", ""]))
    node = helper.make_node("GlobalAveragePool", ["x"], ["y"])
    saved(tmp_path / "colour.onnx", model_bytes([node], {"x": [1, 3, 8, 8]}, {"y": [1, 3, 1, 1]}))

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["", "colour.onnx", "labels.txt", "photos", "labelled"])
    runpy.run_path(str(EXAMPLE), run_name="__main__")

    rows = {
        Path(row["path"]).name: row for row in pyarrow.parquet.read_table("labelled").to_pylist()
    }
    assert "cannot identify" in rows.pop("damaged.jpg")["error"]
    assert {row["label"]: name for name, row in rows.items()} == colours


@pytest.mark.parametrize("page", [page for page in PAGES if page.uses_ray], ids=str)
def test_the_docs(ray, page, tmp_path, monkeypatch):
    furnish(page, tmp_path)
    monkeypatch.chdir(tmp_path)
    assert run_python(page) == []


def test_the_instance_uses_only_loopback(ray):
    import psutil  # Ray carries it.

    addresses = set()
    for process in psutil.Process().children(recursive=True):
        try:
            sockets = process.net_connections("inet")
        except psutil.NoSuchProcess:
            continue
        addresses |= {end.ip for socket in sockets for end in (socket.laddr, socket.raddr) if end}
    assert addresses
    for address in addresses:
        assert ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback, address
