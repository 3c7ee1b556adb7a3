// Setting a task up and running it.
#include <algorithm>
#include <cstddef>

#include "boundary.h"

using namespace dwell;
using namespace dwell::c;

dwell_status dwell_task_options_create(dwell_task_options** options) {
  return create(options, "options", [] { return TaskOptions(); });
}

void dwell_task_options_free(dwell_task_options* options) { destroy(options); }

dwell_status dwell_task_options_set_decoder(dwell_task_options* options, const char* decoder) {
  return guarded([&] { unwrap(options, "options").decoder = text(decoder, "decoder"); });
}

dwell_status dwell_task_options_set_labels(dwell_task_options* options, const char* const* labels,
                                           size_t count) {
  return guarded([&] { unwrap(options, "options").labels = texts(labels, count, "labels"); });
}

dwell_status dwell_task_options_set_score(dwell_task_options* options, double score) {
  return guarded([&] { unwrap(options, "options").score = score; });
}

dwell_status dwell_task_options_set_overlap(dwell_task_options* options, double overlap) {
  return guarded([&] { unwrap(options, "options").overlap = overlap; });
}

dwell_status dwell_task_options_set_max_boxes(dwell_task_options* options, int32_t count) {
  return guarded([&] { unwrap(options, "options").max_boxes = count; });
}

dwell_status dwell_task_options_set_top(dwell_task_options* options, int32_t count) {
  return guarded([&] { unwrap(options, "options").top = count; });
}

dwell_status dwell_task_options_set_keypoints(dwell_task_options* options, int32_t count) {
  return guarded([&] { unwrap(options, "options").keypoints = count; });
}

dwell_status dwell_task_options_set_fit(dwell_task_options* options, const char* fit) {
  return guarded([&] { unwrap(options, "options").fit = text(fit, "fit"); });
}

dwell_status dwell_task_options_set_filter(dwell_task_options* options, const char* filter) {
  return guarded([&] { unwrap(options, "options").filter = text(filter, "filter"); });
}

dwell_status dwell_task_options_set_mean(dwell_task_options* options, const double* values,
                                         size_t count) {
  return guarded([&] { unwrap(options, "options").mean = copied(values, count, "values"); });
}

dwell_status dwell_task_options_set_std(dwell_task_options* options, const double* values,
                                        size_t count) {
  return guarded([&] { unwrap(options, "options").std = copied(values, count, "values"); });
}

dwell_status dwell_task_options_set_bgr(dwell_task_options* options, bool bgr) {
  return guarded([&] { unwrap(options, "options").bgr = bgr; });
}

dwell_status dwell_task_options_set_pad(dwell_task_options* options, const int32_t* levels,
                                        size_t count) {
  return guarded([&] { unwrap(options, "options").pad = copied(levels, count, "levels"); });
}

dwell_status dwell_task_options_set_size(dwell_task_options* options, int64_t height,
                                         int64_t width) {
  return guarded([&] { unwrap(options, "options").size = {height, width}; });
}

dwell_status dwell_task_options_set_input(dwell_task_options* options, const char* name,
                                          const dwell_tensor* tensor) {
  return guarded([&] {
    const Tensor& given = unwrap(tensor, "tensor");
    Tensor copy(given.dtype(), given.shape());
    std::copy_n(static_cast<const std::byte*>(given.data()), given.byte_size(),
                static_cast<std::byte*>(copy.data()));
    unwrap(options, "options").inputs[text(name, "name")] = std::move(copy);
  });
}

dwell_status dwell_task_create(const dwell_model* model, const dwell_task_options* options,
                               dwell_task** task) {
  return create(task, "task",
                [&] { return Task(unwrap(model, "model"), options_or_defaults(options)); });
}

void dwell_task_free(dwell_task* task) { destroy(task); }

dwell_status dwell_task_run(const dwell_task* task, const dwell_frame* frame,
                            const dwell_run_options* options, dwell_answer** answer) {
  return create(answer, "answer",
                [&] { return unwrap(task, "task")(unwrap(frame, "frame"), run_options(options)); });
}

dwell_status dwell_task_run_regions(const dwell_task* task, const dwell_frame* frame,
                                    const double* corners, size_t count,
                                    const dwell_run_options* options, dwell_answer** answers) {
  return create_all(answers, count, "answers", [&] {
    const std::span sides = array(corners, 4 * count, "corners");
    std::vector<Corners> regions(count);
    for (size_t index = 0; index < count; ++index) {
      std::ranges::copy(sides.subspan(4 * index, 4), regions[index].begin());
    }
    return unwrap(task, "task")(unwrap(frame, "frame"), regions, run_options(options));
  });
}
