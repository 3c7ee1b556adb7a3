"""What `dwell run` takes beyond one photo: video, several inputs, archives and nested folders."""

import json
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx import helper
from PIL import Image

import dwell
from fronts import (
    PROGRAM,
    giving,
    identity,
    json_lines,
    model_bytes,
    program,
    saved,
    sum_and_difference,
)
from heads import NAMES, constant_model, description, scene, whole_mask
from test_frames import as_rgb, packed, random_planes

HEADER = b"YUV4MPEG2 W21 H15 F25:1 Ip A1:1 C420jpeg XYSCSS=420JPEG\n"
FRAME = b"FRAME\n" + packed("i420", *random_planes("i420", 15, 21)).tobytes()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(tmp_path / "copy.onnx", identity([1, "h", "w", 3], np.uint8))
    saved(tmp_path / "yolo.onnx", constant_model(scene().v8(), description("detect")))
    saved(tmp_path / "pair.onnx", sum_and_difference())
    Image.new("L", (512, 320), 100).save("photo.png")
    return tmp_path


def piped(stream, *arguments, status=0):
    command = [PROGRAM, "run", *arguments, "-"]
    result = subprocess.run(command, input=stream, capture_output=True, timeout=120, check=False)
    assert result.returncode == status, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()], result.stderr.decode()


def test_each_frame_is_answered_before_the_next_is_sent():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([PROGRAM, "run", "yolo.onnx", "-", "--draw", "out"], **pipes) as run:
        run.stdin.write(HEADER)
        for number in range(3):
            run.stdin.write(FRAME)
            line = json.loads(run.stdout.readline())
            assert (line["input"], line["frame"], line["seconds"]) == ("-", number, number / 25)
            assert [box["label"] for box in line["boxes"][:5]] == NAMES
            assert line["picture"] == f"out/frame.00000{number}.drawn.png"
        run.stdin.close()
    assert run.returncode == 0


@pytest.mark.parametrize(
    ("fields", "form", "flags", "colours"),
    [
        (b"", "i420", (), ("bt601", "limited")),
        (b" C420mpeg2 XCOLORRANGE=FULL", "i420", ("--matrix", "bt709"), ("bt709", "full")),
        (b" C422 XCOLORRANGE=LIMITED", "i422", ("--range", "full"), ("bt601", "full")),
        (b" C444", "i444", (), ("bt601", "limited")),
        (b" Cmono", "mono", (), ("bt601", "limited")),
    ],
)
def test_the_model_gets_the_frames_colours(folder, fields, form, flags, colours):
    planes = random_planes(form.replace("mono", "i444"), 15, 37)
    data = b"".join(plane.tobytes() for plane in planes)
    if form == "mono":
        form, data, planes = "i444", planes[0].tobytes(), (planes[0], *[0 * planes[0] + 128] * 2)
    saved(folder / "clip.Y4M", b"YUV4MPEG2 W37 H15" + fields + b"\nFRAME Ip\n" + data)
    [line] = program("run", "copy.onnx", "clip.Y4M", "--out", ".", *flags).stdout.splitlines()
    expected = as_rgb(dwell.Frame(planes, form, matrix=colours[0], range=colours[1]))
    assert_array_equal(np.load(json.loads(line)["outputs"][0]["file"])[0], expected)


def test_high_definition_without_a_matrix_gets_a_note():
    assert "--matrix bt709" in piped(b"YUV4MPEG2 W1280 H720\n", "yolo.onnx")[1]
    assert piped(b"YUV4MPEG2 W1280 H720\n", "yolo.onnx", "--matrix", "bt601") == ([], "")


@pytest.mark.parametrize(
    ("stream", "frames", "message"),
    [
        (HEADER + 2 * FRAME + FRAME[:-1], 2, "cut off in frame 2, after 490 of its 491 bytes"),
        (HEADER + FRAME + b"FRA", 1, "cut off in frame 1"),
        (HEADER[:20], 0, "cut off in the Y4M header"),
        (HEADER.replace(b"H15", b"H14") + 2 * FRAME, 1, "are not 21x14 pixels in i420"),
        (b"", 0, "the stream is empty"),
        (b"\0\0\0 ftypisom" * 999, 0, "not a Y4M stream; write it with `ffmpeg"),
        (HEADER.replace(b"420jpeg", b"420p10"), 0, "-pix_fmt yuv420p"),
        (HEADER.replace(b"W21", b"W2x"), 0, "damaged field, 'W2x'"),
        (HEADER.replace(b"W21 ", b""), 0, "frame is empty"),
        (HEADER.replace(b"W21", b"W99999999"), 0, "the limit is"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_stream_ends_with_its_cause(stream, frames, message):
    (*answers, last), errors = piped(stream, "yolo.onnx", status=1)
    assert [line["frame"] for line in answers] == [*range(frames)]
    assert message in last["error"]
    assert errors.startswith("dwell: standard input: ")
    assert message in errors


@pytest.mark.parametrize(
    "arguments",
    [
        "b.npy a.npy",
        "named.npz",
        "numbered.npz",
        "a.npy --input b=b.npy",
        "b.npy --input a=one.npz",
    ],
)
def test_several_inputs(arguments):
    b, a = np.full((2, 3), 5, np.float32), np.full((2, 3), 3, np.float32)
    np.save("b.npy", b)
    np.save("a.npy", a)
    np.savez_compressed("named.npz", a=a, b=np.float64(b))
    np.savez("numbered.npz", b, a)
    np.savez("one.npz", whatever=a)
    [result] = json_lines("run", "pair.onnx", *arguments.split())
    assert [output["mean"] for output in result["outputs"]] == [8, 2]


def test_photos_and_video_run_beside_a_fixed_input(folder):
    node = helper.make_node("Mul", ["gain", "x"], ["y"])
    saved(folder / "gain.onnx", model_bytes([node], {"gain": [1], "x": [1, 3, 4, 4]}, {"y": None}))
    np.save("gain.npy", np.float32([3]))
    flags = ("--input", "gain=gain.npy", "--std", "1")
    results = json_lines("run", "gain.onnx", "photo.png", "photo.png", *flags)
    assert [result["outputs"][0]["mean"] for result in results] == [300, 300]
    [line], _ = piped(
        b"YUV4MPEG2 W2 H2 Cmono XCOLORRANGE=FULL\nFRAME\n" + b"\7" * 4, "gain.onnx", *flags
    )
    assert line["outputs"][0]["mean"] == 21


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.npy", "name a file for each in turn"),
        ("a.npy absent.npy", "absent.npy: No such file"),
        ("other.npz", "no array for input 'b'"),
        ("cut.npz", "cut.npz: not a .npz file with arrays, or one that is cut off"),
        ("objects.npz", "a.npy: "),
        ("a.npy --input c=a.npy", "'c=a.npy' names no input"),
    ],
)
def test_inputs_that_do_not_add_up(folder, arguments, message):
    row = np.zeros((1, 3), np.float32)
    np.save("a.npy", row)
    np.savez("other.npz", a=row, c=row)
    np.savez("objects.npz", a=np.array([None]), b=row)
    saved(folder / "cut.npz", (folder / "other.npz").read_bytes()[:-30])
    assert message in program("run", "pair.onnx", *arguments.split(), status=1).stderr


def test_an_array_is_its_own_frame_and_stays_out_of_the_photos_batch(folder):
    np.save("image.npy", np.zeros((1, 3, 96, 128), np.float32))
    [result] = json_lines("run", "yolo.onnx", "image.npy")
    planted = scene()
    assert result["boxes"][0]["corners"] == pytest.approx(planted.corners[planted.objects[0]])
    saved(folder / "small.onnx", identity(["n", 3, 4, 4]))
    flags = ("--decoder", "raw", "--std", "1")
    results = json_lines(
        "run", "small.onnx", "photo.png", "image.npy", "photo.png", *flags, status=1
    )
    assert ["error" in result for result in results] == [False, True, False]


def test_folders_are_entered_on_request(folder):
    for name in "all/b/x.png", "all/a/deep/x.png", "all/.hidden/x.png":
        (folder / name).parent.mkdir(parents=True)
        Image.new("L", (4, 4)).save(name)
    (folder / "all/a/circle").symlink_to(folder / "all")
    assert "--recursive" in program("run", "copy.onnx", "all", status=1).stderr
    results = json_lines("run", "copy.onnx", "all", "-r", "--out", "out")
    found = {result["input"]: result["outputs"][0]["file"] for result in results}
    assert found == {"all/a/deep/x.png": "out/x.0.npy", "all/b/x.png": "out/x-2.0.npy"}


def test_a_head_that_the_file_does_not_describe_needs_a_decoder(folder):
    saved(folder / "bare.onnx", constant_model(scene().v8()))
    run = ("run", "bare.onnx", "photo.png", "photo.png")
    assert "--decoder" in program(*run, status=1).stderr
    result = program(*run, "--std", "255")
    assert result.stderr.count("yolov8-obb, raw. Name one with --decoder") == 1
    assert "1x9x252" in result.stdout
    for flags in ("--score", "0.5"), ("--draw", "out"):
        assert "--decoder" in program(*run, "--std", "255", *flags, status=1).stderr
    assert (
        "bare.onnx: the decoder 'yolox' does not fit"
        in program(*run, "--decoder", "yolox", status=1).stderr
    )
    program(*run, "--decoder", "yolo99", status=2)

    def count(*flags):
        return len(json_lines(*run, "--decoder", "yolov8", *flags)[0]["boxes"])

    counts = [count(), count("--score", "0.82"), count("--overlap", "1"), count("--max-boxes", "2")]
    assert counts == [6, 3, 24, 2]


def from_runs(entry):
    return np.repeat(entry["runs"][::2], entry["runs"][1::2]).reshape(entry["height"], -1)


@pytest.mark.parametrize("task", ["segment", "pose", "obb"])
def test_json_and_pictures_hold_the_librarys_answer(folder, task):
    path = saved(folder / "m.onnx", constant_model(scene(task).v8(), description(task)))
    [result] = json_lines("run", path, "photo.png", "--draw", ".")
    marked = (np.asarray(Image.open(result["picture"])) != 100).any(axis=2)
    boxes = dwell.Task(dwell.load(path))(Image.open("photo.png")).boxes
    for entry, box in zip(result["boxes"], boxes, strict=True):
        assert (entry["label"], entry["corners"]) == (box.label, [*box.corners])
        if task == "segment":
            assert (entry["mask"]["left"], entry["mask"]["top"]) == (box.mask.left, box.mask.top)
            assert_array_equal(from_runs(entry["mask"]), box.mask.pixels)
            assert marked[whole_mask(box, marked.shape)].all()
        if task == "pose":
            assert_array_equal(entry["keypoints"], box.keypoints)
            assert all(
                marked[min(int(y), 319), min(int(x), 511)] for x, y, s in box.keypoints if s > 0.5
            )
        if task == "obb":
            x, y, width, _, angle = entry["rotated"]
            assert (x, y, width, _, angle) == box.rotated
            edge = np.array([x, y]) + (width / 2 - 1) * np.array([np.cos(angle), np.sin(angle)])
            assert marked[int(edge[1]), int(edge[0])]
            assert not marked[int(y), int(x)]


def test_a_caption_shows_the_label_and_the_score(folder):
    def picture(label, score):
        rows = np.float32([[[32, 48, 96, 80, score, 0]]])
        facts = description("detect", end2end=True, names=[label])
        path = saved(folder / "m.onnx", constant_model([rows], facts))
        [result] = json_lines("run", path, "photo.png", "--draw", ".")
        return np.asarray(Image.open(result["picture"]))

    first = picture("chat", 0.91)
    for other in picture("chât", 0.91), picture("chat", 0.61):
        rows, columns = np.nonzero((first != other).any(axis=2))
        assert 146 <= rows.min() <= rows.max() < 160
        assert 128 <= columns.min() <= columns.max() < 200


def test_an_embedding_and_a_class_map_in_json_and_text(folder):
    vector = np.full((1, 64), -0.125, np.float32)
    run = ("run", saved(folder / "m.onnx", constant_model([vector])), "photo.png", "--std", "1")
    [result] = json_lines(*run)
    assert (result["embedding"], "top" in result) == (vector[0].tolist(), False)
    assert "an embedding of 64 values" in program(*run).stdout
    saved(folder / "m.onnx", constant_model([np.int64(np.tile(np.arange(128) // 96, (1, 96, 1)))]))
    assert_array_equal(
        from_runs(json_lines(*run)[0]["class_map"]), np.tile(np.arange(512) // 384, (320, 1))
    )
    assert "25.0% of pixels  1" in program(*run).stdout


def test_flags_set_the_size_the_bars_and_the_order_of_channels():
    Image.new("RGB", (8, 2), (1, 2, 3)).save("strip.png")
    flags = ("--size", "2x4", "--fit", "corner", "--pad", "7,8,9", "--out", ".")
    for order, step in ("--rgb", 1), ("--bgr", -1):
        [result] = json_lines("run", "copy.onnx", "strip.png", *flags, order)
        expected = np.repeat([[[1, 2, 3]], [[7, 8, 9]]], 4, axis=1)
        assert_array_equal(np.load(result["outputs"][0]["file"])[0], expected[..., ::step])
    run = ("run", "copy.onnx", "strip.png")
    assert "would pass for the channels" in program(*run, "--size", "3x4", status=1).stderr
    for bad in ("--size", "3x4x5"), ("--size", "0"), ("--pad", "1,2"), ("--score", "25"):
        program(*run, *bad, status=2)


def test_a_pipe_or_a_file_of_any_name_is_known_by_its_contents(folder):
    def through_pipe(contents):
        command = [PROGRAM, "run", "yolo.onnx", "/dev/stdin", "--json"]
        run = subprocess.run(command, input=contents, capture_output=True, timeout=120, check=True)
        return [json.loads(line).get("frame") for line in run.stdout.splitlines()]

    assert through_pipe(HEADER + 2 * FRAME) == [0, 1]
    assert through_pipe((folder / "photo.png").read_bytes()) == [None]
    assert json_lines("run", "yolo.onnx", saved(folder / "clip", HEADER + FRAME))[0]["frame"] == 0
    clip = saved(folder / "clip.mp4", b"\0\0\0 ftypisom")
    assert "Y4M stream; write it with `ffmpeg" in program("run", "yolo.onnx", clip, status=1).stderr


def test_recursing_skips_the_folders_that_it_writes():
    for _ in range(2):
        results = json_lines("run", "yolo.onnx", ".", "-r", "--draw", "drawn", "--out", "saved/")
        assert [result["input"] for result in results] == ["./photo.png"]


def test_an_ssd_finds_boxes_in_an_array(folder):
    np.save("image.npy", np.zeros((1, 3, 16, 16), np.uint8))
    [result] = json_lines("run", giving(folder, [[[[0, 1, 0.75, 0, 0, 0.5, 1]]]]), "image.npy")
    assert [box["corners"] for box in result["boxes"]] == [[0, 0, 8, 16]]


def test_statistics_that_differ_from_the_known_ones_get_one_note():
    run = ("run", "yolo.onnx", "photo.png", "photo.png")
    note = "using --mean 0 --std 1, but the model's file or its family has --mean 0 --std 255"
    assert program(*run, "--mean", "0").stderr.count(note) == 1
    assert not program(*run, "--mean", "0", "--std", "255,255,255").stderr
    assert note in piped(HEADER + FRAME, "yolo.onnx", "--mean", "0")[1]


def test_the_decoder_is_asked_for_before_the_statistics(folder):
    run = ("run", saved(folder / "bare.onnx", constant_model(scene().yolox())), "photo.png")
    refusal = program(*run, status=1).stderr
    assert refusal.index("yolox") < refusal.index("--std")
    assert "has --mean 0 --std 1" in program(*run, "--decoder", "yolox", "--std", "255").stderr


def test_scores_that_could_be_landmarks_get_one_note(folder):
    run = ("run", giving(folder, [[-1, 40, 70, 9]]), "photo.png", "photo.png")
    assert program(*run).stderr.count("could be landmarks") == 1
    assert not program(*run, "--decoder", "classes").stderr
