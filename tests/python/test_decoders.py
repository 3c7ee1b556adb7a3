"""Each decoder finds the objects that were planted in its family's outputs.

decoder_families.py holds them to the families' own code, which needs PyTorch.
"""

import json
import zipfile

import cv2
import numpy as np
import openvino
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import dwell
from fronts import saved
from heads import (
    CLASSES,
    FRAME,
    HEIGHT,
    KEYPOINTS,
    NAMES,
    TASKS,
    WIDTH,
    constant_model,
    description,
    overlap,
    scene,
    table_of,
    whole_mask,
)
from ir_files import Net, child
from tflite_files import Builder, run_litert

# The letterbox shrinks this frame to a quarter, and puts it 8 pixels down.
WIDE = np.zeros((320, 512, 3), np.uint8)


def answer(outputs, decoder=None, properties=None, frame=WIDE, **options):
    return dwell.Task(dwell.load(constant_model(outputs, properties)), decoder, **options)(frame)


def in_wide(points, top=8):
    pairs = (np.reshape(points, (-1, 2)) - [0, top]) * 4
    return np.clip(pairs, 0, [512, 320]).reshape(np.shape(points))


def assert_found(boxes, planted, corners):
    scores = planted.scores[planted.objects]
    assert_allclose(table_of(boxes)[:, :4], corners[planted.objects], atol=1e-3)
    assert_allclose(table_of(boxes)[:, 4:], np.c_[scores.max(1), scores.argmax(1)], atol=1e-6)


def assert_extras(boxes, planted, task, is_v5=False):
    extras = planted.extras[planted.objects]
    if task == "obb":
        centres, sizes = np.split(planted.boxes[planted.objects], 2, axis=1)
        expected = np.c_[(centres - [0, 8]) * 4, sizes * 4, extras]
        assert_allclose([box.rotated for box in boxes], expected, atol=1e-3)
        for box, (x, y, width, height, angle) in zip(boxes, expected, strict=True):
            points = cv2.boxPoints(((x, y), (width, height), np.degrees(angle)))
            hull = np.clip([*points.min(0), *points.max(0)], 0, [512, 320] * 2)
            assert_allclose(box.corners, hull, atol=1e-2)
        return
    assert_found(boxes, planted, in_wide(planted.corners))
    for box, row in zip(boxes, extras, strict=True):
        assert (box.keypoints is None, box.mask is None) == (task != "pose", task != "segment")
        if task == "pose":
            points = row.reshape(-1, 3)
            assert_allclose(box.keypoints, np.c_[in_wide(points[:, :2]), points[:, 2]], atol=1e-3)
        if task == "segment":
            sums = np.tensordot(row, planted.prototypes[0][0], 1)
            if is_v5:
                sums = 1 / (1 + np.exp(-sums * np.sqrt(box.score))) - 0.5
            whole = cv2.resize(sums, (512, 384))[32:352] > 0
            left, top, right, bottom = np.ceil(box.corners).astype(int)
            expected = np.zeros_like(whole)
            expected[top:bottom, left:right] = whole[top:bottom, left:right]
            assert (whole_mask(box, WIDE.shape) != expected).sum() <= 2


@pytest.mark.parametrize("is_described", [True, False])
@pytest.mark.parametrize("head", ["yolov8", "yolo-e2e"])
@pytest.mark.parametrize("task", TASKS)
def test_ultralytics_heads(task, head, is_described):
    planted = scene(task)
    outputs = planted.v8() if head == "yolov8" else planted.end_to_end(task)
    if is_described:
        found = answer(outputs, None, description(task, end2end=head == "yolo-e2e"))
    else:
        found = answer(outputs[::-1], head + TASKS[task], labels=NAMES)
    assert found.decoder == head + TASKS[task]
    assert [box.label for box in found.boxes] == [*NAMES, NAMES[0]]
    assert_extras(found.boxes, planted, task)


@pytest.mark.parametrize("task", ["detect", "segment"])
def test_yolov5(task):
    planted = scene(task)
    found = answer(planted.v5(), None, {"stride": 32, "names": NAMES})
    assert_extras(found.boxes, planted, task, is_v5=True)


@pytest.mark.parametrize("is_decoded", [False, True])
def test_yolox(is_decoded):
    planted = scene()
    boxes = answer(planted.yolox(is_decoded), "yolox").boxes
    assert_found(boxes, planted, in_wide(planted.corners, top=0))


def stretched(planted):
    return np.clip(planted.corners / ([WIDTH, HEIGHT] * 2), 0, 1) * ([512, 320] * 2)


def test_rtdetr_in_both_forms():
    planted = scene(echoes=0)
    older = [np.float32(np.c_[planted.shares, planted.scores][None])]
    for outputs in planted.rows(planted.shares), older:
        boxes = answer(outputs, None, description("detect", head="RTDETRDecoder")).boxes
        assert_found(boxes, planted, stretched(planted))


@pytest.mark.parametrize("decoder", ["detr", "detr-sigmoid"])
def test_detr(decoder):
    planted = scene(echoes=0)
    if decoder == "detr":
        planted.scores[planted.scores < 0.2] /= 20
        logits = np.log(np.c_[planted.scores, 1 - planted.scores.sum(axis=1)]) + 3
    else:
        logits = np.log(planted.scores / (1 - planted.scores))
    outputs = {"hidden": logits * 0, "pred_boxes": planted.shares, "logits": logits}
    outputs = {name: np.float32(array[None]) for name, array in outputs.items()}
    boxes = answer(outputs, decoder, labels=NAMES, std=255).boxes
    assert_found(boxes, planted, stretched(planted))
    assert boxes[1].label == NAMES[1]


def test_ssd_gives_the_rows_of_openvinos_detection_output(corpus):
    path = corpus / "models/face_detection_adas_0001_v11.xml"
    photo = Image.open(corpus / "images/astronaut.jpg")
    model = dwell.load(path)
    image = dwell.preprocess(photo, model.inputs[0], bgr=True)
    exact = {"INFERENCE_PRECISION_HINT": "f32"}
    rows = openvino.compile_model(path, "CPU", exact)(image)[0][0, 0]
    rows = rows[rows[:, 2] >= 0.03]
    boxes = dwell.Task(model, bgr=True, score=0.03)(photo).boxes
    assert len(rows) > 1
    assert_allclose(
        table_of(boxes), np.c_[np.clip(rows[:, 3:], 0, 1) * 512, rows[:, [2, 1]]], atol=0.01
    )


def test_ssd_tflite_gives_the_lists_of_literts_post_process():
    from test_tflite_detection import detector

    b = detector()
    corners, classes, scores, count = outputs = run_litert(b.finish(), b.feeds)
    kept = np.flatnonzero(scores[0, : int(count[0])] >= 0.5)
    assert len(kept) > 3
    pixels = np.clip(corners[0][:, [1, 0, 3, 2]], 0, 1) * ([512, 320] * 2)
    expected = np.c_[pixels, scores[0], classes[0]][kept]
    assert_allclose(table_of(answer(outputs, std=1).boxes), expected, atol=1e-3)


def plain_suppression(rows, score, most_overlap):
    """From corners and a score for each class."""
    table = np.c_[rows[:, :4], rows[:, 4:].max(1), rows[:, 4:].argmax(1)]
    kept = []
    for row in table[np.argsort(-table[:, 4], kind="stable")]:
        rivals = [each for each in kept if each[5] == row[5]]
        if row[4] > np.float32(score) and all(
            overlap(row, each) <= most_overlap for each in rivals
        ):
            kept.append(row)
    return np.reshape(kept, (-1, 6))


def test_scores_and_suppression_on_random_shapes(isa):
    random = np.random.default_rng(0)
    for turn in range(12):
        anchors, classes = random.integers([60, 1], [130, 40])
        score, most_overlap = random.uniform([0.5, 0], [0.95, 0.6])
        boxes = np.c_[random.uniform(30, 60, (anchors, 2)), random.uniform(9, 40, (anchors, 2))]
        table = np.float32(np.c_[boxes, random.uniform(size=(anchors, classes))])
        options = {"score": score, "overlap": most_overlap, "max_boxes": 25}
        options |= {"frame": FRAME[:HEIGHT, :WIDTH], "labels": ["thing"] * classes}
        found = answer([table[None] if turn % 2 else table.T[None]], "yolov8", **options)
        rows = np.float64(table)
        rows[:, :4] = np.c_[rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2]
        assert_allclose(table_of(found.boxes), plain_suppression(rows, score, most_overlap)[:25])
        table[random.integers(anchors), 4 + random.integers(classes)] = np.nan
        with pytest.raises(dwell.InputError, match="NaN"):
            answer([table[None] if turn % 2 else table.T[None]], "yolov8", **options)


def test_objects_come_in_shares_or_in_pixels():
    planted = scene()
    rows = planted.rows(planted.corners / ([WIDTH, HEIGHT] * 2))
    assert_found(answer(rows, "yolo-e2e").boxes, planted, in_wide(planted.corners))
    [speck] = answer([np.float32([[[0, 0, 3, 3, 0.9, 0]]])], "yolo-e2e", fit="corner").boxes
    assert speck.corners == (0, 0, 12, 12)


def test_rotated_boxes_that_cross_both_stay():
    table = np.zeros((1, 6, 252), np.float32)
    table[0, :, :3] = np.transpose(
        [[60, 50, 60, 8, 0.9, 0.3], [60, 50, 60, 8, 0.8, 1.9], [60, 50, 8, 60, 0.7, 1.87]]
    )
    assert [round(box.score, 1) for box in answer([table], "yolov8-obb").boxes] == [0.9, 0.8]


@pytest.mark.parametrize("task", TASKS)
def test_a_tflite_export_with_shares_in_8_bits(tmp_path, task):
    planted = scene(task, jitter=0)
    [table, *prototypes] = planted.v8()
    table[0, :4] /= np.float32([[WIDTH], [HEIGHT]] * 2)
    if task == "pose":
        table[0, 4 + CLASSES :] /= np.float32([[WIDTH], [HEIGHT], [1]] * KEYPOINTS)
    scale = np.abs(table).max() / 127
    steps = np.rint(table / scale)
    b = Builder()
    b.input((1, HEIGHT, WIDTH, 3), np.int8, (1 / 255, -128))
    stored = b.constant(np.int8(steps), (scale, 0))
    outputs = [
        b.add("RESHAPE", [stored, b.integers(table.shape)], dtype=np.int8, quantization=(scale, 0))
    ]
    for planes in prototypes:
        last = b.constant(np.ascontiguousarray(planes.transpose(0, 2, 3, 1)))
        outputs.append(b.add("RESHAPE", [last, b.integers([1, HEIGHT // 4, WIDTH // 4, -1])]))
    b.model.subgraphs[0].outputs = outputs
    path = saved(tmp_path / "model.tflite", b.finish())
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("metadata.json", json.dumps(description(task)))

    real = steps[0].T * scale
    planted.boxes, planted.scores = real[:, :4] * ([WIDTH, HEIGHT] * 2), real[:, 4 : 4 + CLASSES]
    planted.extras = real[:, 4 + CLASSES :] * (
        [WIDTH, HEIGHT, 1] * KEYPOINTS if task == "pose" else 1
    )
    boxes = dwell.Task(dwell.load(path))(WIDE).boxes
    assert_extras(boxes, planted, task)
    assert boxes[4].label == NAMES[4]


SIDE_FILE = "task: obb\nstride: 32\nimgsz:\n- 96\n- 128\nnames:\n" + "".join(
    f"  {index}: {json.dumps(name, ensure_ascii=False)}\n" for index, name in enumerate(NAMES)
)
MODEL_INFO = {"model_type": "YOLO", "labels": "a b c d e", "scale_values": 255, "pad_value": 114}
MODEL_INFO |= {"resize_type": "fit_to_window_letterbox", "reverse_input_channels": "YES"}


def saved_ir(folder, table, info, side_file=None):
    net = Net()
    net.input(np.zeros((1, 3, HEIGHT, WIDTH), np.float32))
    net.results(net.add("Abs", net.constant(np.abs(table))))
    element = child(child(net.root, "rt_info"), "model_info")
    for key, value in info.items():
        child(element, key, value=value)
    if side_file is not None:
        saved(folder / "metadata.yaml", side_file)
    return net.save(folder)


@pytest.mark.parametrize("info", [MODEL_INFO, {}], ids=["with model_info", "alone"])
@pytest.mark.parametrize(
    "side_file",
    [
        SIDE_FILE.encode(),
        SIDE_FILE.replace("\n", "\r\n").encode("utf-8-sig"),
        SIDE_FILE.encode("utf-16"),
    ],
    ids=["plain", "BOM and CRLF", "UTF-16"],
)
def test_metadata_yaml_describes_the_ir_beside_it(tmp_path, info, side_file):
    model = dwell.load(saved_ir(tmp_path, scene("obb").v8()[0], info, side_file))
    (tmp_path / "metadata.yaml").unlink()
    found = dwell.Task(model._reloaded(threads=3))(WIDE)
    assert (found.decoder, [box.label for box in found.boxes[:5]]) == ("yolov8-obb", NAMES)


@pytest.mark.parametrize("side_file", [None, b"", b"task: pose\nnames: [other]"])
def test_model_info_describes_an_ir(tmp_path, side_file):
    planted = scene()
    info = MODEL_INFO | {"confidence_threshold": 0.72}
    model = dwell.load(saved_ir(tmp_path, planted.v8()[0], info, side_file))
    assert [box.label for box in dwell.Task(model)(WIDE).boxes] == [*"abcde"]
    assert_found(dwell.Task(model, score=0.25)(WIDE).boxes, planted, in_wide(planted.corners))


@pytest.mark.parametrize(
    "side_file",
    [b"names: [a, b", b"[" * 100_000, SIDE_FILE.replace(" 4:", " 9:").encode()],
    ids=["cut off", "deep", "a gap"],
)
def test_a_damaged_description_is_named_and_can_be_done_without(tmp_path, side_file):
    model = dwell.load(saved_ir(tmp_path, scene().v8()[0], MODEL_INFO, side_file))
    with pytest.raises(dwell.ModelError, match=r"metadata\.yaml is damaged.*name a decoder"):
        dwell.Task(model)
    assert len(dwell.Task(model, "yolov8")(WIDE).boxes) == 6


HEADS = {
    "yolov5": lambda: scene().v5(),
    "yolov8": lambda: scene().v8(),
    "yolov8-seg": lambda: scene("segment").v8(),
    "yolo-e2e": lambda: scene().end_to_end("detect"),
    "yolox": lambda: scene().yolox(),
    "detr": lambda: [np.zeros((1, 100, size), np.float32) for size in (92, 4)],
}


@pytest.mark.parametrize("family", HEADS)
def test_shapes_alone_name_no_family(family):
    with pytest.raises(dwell.InputError, match=f"if the model is of that family:.* {family},"):
        dwell.Task(dwell.load(constant_model(HEADS[family]())))


@pytest.mark.parametrize("family", HEADS)
def test_another_familys_decoder_is_refused(family):
    for decoder in {*HEADS, "ssd", "ssd-tflite", "classes", "embedding", "class-map"} - {family}:
        with pytest.raises(dwell.InputError, match="does not fit the outputs"):
            answer(HEADS[family](), decoder, std=255)


def test_the_refusal_says_what_was_wanted():
    wanted = r"'yolov8' does not fit.*\[1, 4 \+ classes, anchors\].*\[1, 30, 252\] for 5 classes"
    with pytest.raises(dwell.InputError, match=wanted):
        answer(scene("pose").v8(), "yolov8", description("pose"))
    with pytest.raises(dwell.InputError, match=r"a score of .* does not fit"):
        answer(scene("pose").v8(), "yolov8")
    with pytest.raises(dwell.InputError, match="5 classes, but the list of labels names 2"):
        answer(scene().v8(), "yolov8", labels=["a", "b"])


def test_keypoints_must_be_counted_where_two_or_three_values_would_fit():
    table = np.zeros((1, 4 + 1 + 12, 252), np.float32)
    table[0, :5, 0] = [60, 50, 20, 20, 0.9]
    with pytest.raises(dwell.InputError, match="give `keypoints`"):
        answer([table], "yolov8-pose")
    assert_array_equal(
        answer([table], "yolov8-pose", keypoints=6).boxes[0].keypoints[:, 2], [1] * 6
    )


NORMAL = np.random.default_rng(0).normal(size=(1, 512)).astype(np.float32)


@pytest.mark.parametrize(
    ("outputs", "options", "expected"),
    [
        ([NORMAL / np.linalg.norm(NORMAL)], {}, "embedding"),
        ({"image_embeds": NORMAL[:, :100]}, {}, "embedding"),
        (
            {"last_hidden_state": NORMAL.reshape(1, 4, 128), "pooler_output": NORMAL},
            {},
            "embedding",
        ),
        ([NORMAL.reshape(1, 512, 1, 1)], {"decoder": "embedding"}, "embedding"),
        ([NORMAL], {"labels": ["thing"] * 512}, "classes"),
        ([NORMAL**2 / np.sum(NORMAL**2)], {}, "classes"),
        ([NORMAL[:, :100]], {}, "classes"),
    ],
)
def test_a_vector_is_classes_or_an_embedding(outputs, options, expected):
    found = answer(outputs, std=255, top=3, **options)
    values = found.outputs[-1].ravel()
    assert found.decoder == expected
    if expected == "embedding":
        assert found.top == ()
        assert_array_equal(found.embedding, values, strict=True)
    else:
        assert found.embedding is None
        assert [entry.index for entry in found.top] == [*np.argsort(-values)[:3]]


def test_a_vector_that_could_be_either_needs_a_decoder():
    with pytest.raises(dwell.InputError, match="that family: classes, embedding"):
        answer([NORMAL], std=255)


def test_a_class_map_interpolates_its_scores_and_undoes_the_letterbox():
    logits = np.random.default_rng(0).normal(size=(CLASSES, 12, 16)).astype(np.float32)
    found = answer([logits[None]], None, description("semantic")).class_map
    expected = np.argmax([cv2.resize(plane, (512, 384))[32:352] for plane in logits], axis=0)
    assert (found.classes != expected).sum() <= 5
    shares = {entry.label: entry.score for entry in found.shares}
    assert shares == pytest.approx({NAMES[i]: (found.classes == i).mean() for i in range(CLASSES)})
    cropped = answer([logits[None]], "class-map", std=255, fit="crop").class_map.classes
    assert_array_equal(np.flatnonzero(cropped[0] >= 0)[[0, -1]], [43, 468])


def test_wild_outputs_give_an_answer_within_the_frame_or_an_error():
    random = np.random.default_rng(0)
    wild = np.float32([np.nan, np.inf, -np.inf, 3e38, -3e38, 0, -1, 2**31])
    families = [make() for make in HEADS.values()]
    families += [scene(task).v8() for task in TASKS] + [
        scene(task).end_to_end(task) for task in TASKS
    ]
    shapes = [(1, 1, 9, 7)], [(1, 9, 4), (1, 9), (1, 9), (1,)], [(1, 3, 12, 16)], [(1, 0, 6)], [()]
    families += [[np.ones(shape, np.float32) for shape in each] for each in shapes]
    answers = 0
    for outputs in families * 3:
        spoiled = [np.where(random.random(o.shape) < 0.01, random.choice(wild), o) for o in outputs]
        model = dwell.load(constant_model(spoiled))
        for decoder in dwell.decoders():
            frame = FRAME[: random.integers(1, 300), : random.integers(1, 500)]
            try:
                found = dwell.Task(model, decoder, std=1, fit=random.choice(["crop", "corner"]))(
                    frame
                )
            except dwell.InputError:
                continue
            answers += len(found.boxes) > 0
            corners = table_of(found.boxes)[:, :4]
            assert ((corners >= 0) & (corners <= [frame.shape[1], frame.shape[0]] * 2)).all()
    assert answers > 20
