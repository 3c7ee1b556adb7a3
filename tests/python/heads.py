"""Detectors whose outputs are constants, with objects planted where a test knows them."""

from dataclasses import dataclass

import numpy as np
from onnx import TensorProto, helper, numpy_helper

HEIGHT, WIDTH = 96, 128
CLASSES, KEYPOINTS, PROTOTYPES = 5, 7, 8
NAMES = ["ant", "bee's nest", "cat, wild", "2 dogs", "élan"]
FRAME = np.zeros((300, 500, 3), np.uint8)
TASKS = {"detect": "", "segment": "-seg", "pose": "-pose", "obb": "-obb"}


def constant_model(outputs, properties=None, shape=(1, 3, HEIGHT, WIDTH)):
    """`outputs` is a list of arrays, or a dict of them by name."""
    if not isinstance(outputs, dict):
        outputs = {f"output{index}": array for index, array in enumerate(outputs)}
    constants = [numpy_helper.from_array(array, f"c{name}") for name, array in outputs.items()]
    graph = helper.make_graph(
        [helper.make_node("Identity", [f"c{name}"], [name]) for name in outputs],
        "test",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(c.name[1:], c.data_type, c.dims) for c in constants],
        constants,
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    helper.set_model_props(model, {key: str(value) for key, value in (properties or {}).items()})
    return model.SerializeToString()


def description(task, **changes):
    """As Ultralytics' exporter has it."""
    facts = {"author": "Ultralytics", "stride": 32, "task": task, "batch": 1, "channels": 3}
    facts |= {"imgsz": [HEIGHT, WIDTH], "names": dict(enumerate(NAMES)), "end2end": False}
    facts |= {"args": {"nms": None, "dynamic": False}}
    return facts | ({"kpt_shape": [KEYPOINTS, 3]} if task == "pose" else {}) | changes


def cells():
    """The column, row and stride of each cell of the three grids."""
    grids = [(np.mgrid[: HEIGHT // s, : WIDTH // s].reshape(2, -1), s) for s in (8, 16, 32)]
    return np.concatenate([np.c_[x, y, np.full(len(x), s)] for (y, x), s in grids])


@dataclass
class Scene:
    """A row for each anchor. The first of `objects` is the row of the best one."""

    boxes: np.ndarray
    scores: np.ndarray
    extras: np.ndarray
    prototypes: list
    objects: np.ndarray

    @property
    def corners(self):
        centres, sizes = self.boxes[:, :2], self.boxes[:, 2:]
        return np.c_[centres - sizes / 2, centres + sizes / 2]

    def v8(self):
        return [np.float32(np.c_[self.boxes, self.scores, self.extras].T[None]), *self.prototypes]

    def _with_objectness(self, boxes):
        objectness = np.sqrt(self.scores.max(axis=1, keepdims=True))
        return np.float32(np.c_[boxes, objectness, self.scores / objectness, self.extras][None])

    def v5(self):
        """With two more anchors for each cell, which are empty."""
        table = self._with_objectness(self.boxes)
        return [np.concatenate([table, 0 * table, 0 * table], axis=1), *self.prototypes]

    def yolox(self, is_decoded=False):
        places, strides = cells()[:, :2], cells()[:, 2:]
        offsets = np.c_[self.boxes[:, :2] / strides - places, np.log(self.boxes[:, 2:] / strides)]
        return [self._with_objectness(self.boxes if is_decoded else offsets)]

    def rows(self, boxes):
        """Only the objects, then padding."""
        table = np.c_[boxes, self.scores.max(axis=1), self.scores.argmax(axis=1), self.extras]
        return [np.float32(np.pad(table[self.objects], [(0, 20), (0, 0)])[None]), *self.prototypes]

    def end_to_end(self, task):
        return self.rows(self.boxes if task == "obb" else self.corners)

    @property
    def shares(self):
        return self.boxes / ([WIDTH, HEIGHT] * 2)


def scene(task="detect", seed=0, jitter=0.2, echoes=3):
    """Six objects that lie apart. Each has weaker echoes, `jitter` pixels away or so."""
    random = np.random.default_rng(seed)
    count = len(cells())
    boxes = np.c_[(cells()[:, :2] + 0.5) * cells()[:, 2:], random.uniform(4, 30, (count, 2))]
    scores = random.uniform(0.001, 0.1, (count, CLASSES))
    extras = {
        "detect": np.empty((count, 0)),
        "segment": random.normal(size=(count, PROTOTYPES)),
        "pose": random.uniform(0, [WIDTH, HEIGHT, 1], (count, KEYPOINTS, 3)).reshape(count, -1),
        "obb": random.uniform(-0.7, 2.3, (count, 1)),
    }[task]
    # The last cell of the first grid stays background, as it all but always is.
    free = np.delete(np.arange(count), HEIGHT * WIDTH // 64 - 1)
    anchors = random.permutation(free)[: 6 * (1 + echoes)].reshape(6, -1)
    for number, (best, *others) in enumerate(anchors):
        centre = np.array([22 + 42 * (number % 3), 30 + 36 * (number // 3)]) + random.uniform(
            -2, 2, 2
        )
        boxes[best] = [*centre, *random.uniform(16, 30, 2)]
        boxes[others] = boxes[best] + random.uniform(-jitter, jitter, (echoes, 4))
        extras[others] = extras[best] + random.uniform(-jitter, jitter, extras[others].shape) / 20
        scores[best, number % CLASSES] = 0.95 - 0.05 * number
        scores[others, number % CLASSES] = random.uniform(0.3, 0.65, echoes)
    coarse = random.normal(size=(1, PROTOTYPES, HEIGHT // 4, WIDTH // 4)).astype(np.float32)
    return Scene(boxes, scores, extras, [coarse] if task == "segment" else [], anchors[:, 0])


def table_of(boxes):
    """Corners, score and class, from detections."""
    return np.array([[*box.corners, box.score, box.index] for box in boxes]).reshape(-1, 6)


def whole_mask(box, shape=FRAME.shape):
    pixels = np.zeros(shape[:2], bool)
    height, width = box.mask.pixels.shape
    pixels[box.mask.top :, box.mask.left :][:height, :width] = box.mask.pixels
    return pixels


def overlap(a, b):
    inside = np.prod(np.maximum(np.minimum(a[2:4], b[2:4]) - np.maximum(a[:2], b[:2]), 0))
    areas = [(box[2] - box[0]) * (box[3] - box[1]) for box in (a, b)]
    return inside / (sum(areas) - inside)
