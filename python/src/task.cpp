// Answers leave as tuples, in the order of the fields of python/dwell/_answer.py's classes.
#include "task.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "arrays.h"
#include "callable.h"
#include "dwell/dwell.h"
#include "preprocess.h"
#include "runs.h"
#include "text.h"
#include "vision/task/feeding.h"

namespace dwell::python {
namespace {

/// A copy, which the caller cannot change later and which needs no GIL to free.
Tensor own_input(nb::handle array, const std::string& name, const Model& model) {
  const auto info = std::ranges::find(model.inputs(), name, &TensorInfo::name);
  if (info == model.inputs().end()) throw InputError("the model has no input '" + name + "'");
  RunOptions unused;
  const Tensor given = to_tensor(array, *info, unused);
  if (given.is_on_cuda()) throw InputError("input '" + name + "' must be in the host's memory");
  Tensor copy(given.dtype(), given.shape());
  std::copy_n(static_cast<const std::byte*>(given.data()), given.byte_size(),
              static_cast<std::byte*>(copy.data()));
  return copy;
}

TaskOptions to_options(const nb::dict& given) {
  TaskOptions options;
  const auto take = [&](const char* name, auto& option) {
    if (given.contains(name) && !nb::try_cast(nb::object(given[name]), option)) {
      throw InputError(std::string(name) + " cannot be " + from_str(nb::repr(given[name])));
    }
  };
  take("decoder", options.decoder);
  take("score", options.score);
  take("overlap", options.overlap);
  take("max_boxes", options.max_boxes);
  take("top", options.top);
  take("keypoints", options.keypoints);
  take("fit", options.fit);
  take("filter", options.filter);
  take("mean", options.mean);
  take("std", options.std);
  take("bgr", options.bgr);
  take("pad", options.pad);
  take("size", options.size);
  return options;
}

void make_feeding(vision::Feeding* self, const Callable& model, const nb::dict& given) {
  new (self) vision::Feeding(model.model(), 0, vision::Recipe(model.model(), to_options(given)));
}

nb::object feed(const vision::Feeding& feeding, const HeldFrame& held) {
  return to_array(without_gil([&] { return feeding.feed(held.frame).tensor; }));
}

void make_task(Task* self, const Callable& model, const nb::dict& given) {
  TaskOptions options = to_options(given);
  for (const nb::handle label : given["labels"]) options.labels.push_back(from_str(label));
  for (const auto& [name, array] : nb::dict(given["inputs"])) {
    options.inputs[from_str(name)] = own_input(array, from_str(name), model.model());
  }
  new (self) Task(without_gil([&] { return Task(model.model(), options); }));
}

nb::object label_of(const ClassScore& entry) {
  return entry.label ? to_str(*entry.label) : nb::none();
}

nb::list scores_as_tuples(const std::vector<ClassScore>& entries) {
  nb::list list;
  for (const ClassScore& entry : entries) {
    list.append(nb::make_tuple(entry.index, label_of(entry), entry.score));
  }
  return list;
}

nb::object keypoints_as_array(const std::vector<Keypoint>& points) {
  if (points.empty()) return nb::none();
  Tensor array(DType::f64, {std::ssize(points), 3});
  for (double* row = array.elements<double>().data(); const Keypoint& point : points) {
    row = std::ranges::copy(std::array{point.x, point.y, point.score}, row).out;
  }
  return to_array(std::move(array));
}

nb::tuple box_as_tuple(const Detection& box) {
  nb::object rotated = nb::none();
  nb::object mask = nb::none();
  if (const auto& turned = box.rotated) {
    rotated = nb::make_tuple(turned->x, turned->y, turned->width, turned->height, turned->angle);
  }
  if (box.mask) mask = nb::make_tuple(box.mask->left, box.mask->top, to_array(box.mask->pixels));
  const auto [left, top, right, bottom] = box.corners;
  return nb::make_tuple(box.index, label_of(box), box.score,
                        nb::make_tuple(left, top, right, bottom), rotated,
                        keypoints_as_array(box.keypoints), mask);
}

nb::tuple answer_as_tuple(const Answer& answer) {
  nb::list boxes;
  nb::list outputs;
  nb::object class_map = nb::none();
  if (answer.boxes) {
    for (const Detection& box : *answer.boxes) boxes.append(box_as_tuple(box));
  }
  if (const auto& map = answer.class_map) {
    class_map =
        nb::make_tuple(map->left, map->top, to_array(map->classes), scores_as_tuples(map->shares));
  }
  for (const Tensor& output : answer.outputs) outputs.append(to_array(output));
  return nb::make_tuple(answer.decoder, scores_as_tuples(answer.top), boxes, class_map,
                        answer.embedding ? to_array(*answer.embedding) : nb::none(), outputs);
}

nb::list run_task(const Task& task, const HeldFrame& held,
                  const std::optional<std::vector<Corners>>& regions, nb::handle timeout) {
  RunOptions options{.timeout = to_timeout(timeout)};
  const std::vector<Answer> answers = run_interruptibly(options, [&] {
    return regions ? task(held.frame, *regions, options) : std::vector{task(held.frame, options)};
  });
  nb::list list;
  for (const Answer& answer : answers) list.append(answer_as_tuple(answer));
  return list;
}

}  // namespace

void bind_task(nb::module_& module) {
  nb::class_<Task>(module, "Task")
      .def("__init__", &make_task)
      .def("run", &run_task, nb::arg("frame"), nb::arg("regions").none(),
           nb::arg("timeout").none());
  nb::class_<vision::Feeding>(module, "Feeding")
      .def("__init__", &make_feeding)
      .def("__call__", &feed);
  module.def("decoders", &decoders, "The names that a task's `decoder` may have.");
}

}  // namespace dwell::python
