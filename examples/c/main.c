// Runs a detector on each NV12 frame of standard input, and prints the objects that it finds.
#include <dwell/c.h>

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

static void check(dwell_status status) {
  if (status == DWELL_OK) return;
  fprintf(stderr, "%s\n", dwell_last_error());
  exit(1);
}

static void print_objects(size_t frame_number, const dwell_answer* answer) {
  size_t count;
  check(dwell_answer_box_count(answer, &count));
  for (size_t index = 0; index < count; ++index) {
    const dwell_box* box;
    int64_t class_index;
    const char* label;
    double score, corners[4];
    check(dwell_answer_box(answer, index, &box));
    check(dwell_box_class(box, &class_index, &label, &score));
    check(dwell_box_corners(box, corners));
    printf("frame %zu: %s, %.2f, from (%.0f, %.0f) to (%.0f, %.0f)\n", frame_number,
           label ? label : "object", score, corners[0], corners[1], corners[2], corners[3]);
  }
}

int main(int argc, char** argv) {
  const long width = argc == 4 ? strtol(argv[2], NULL, 10) : 0;
  const long height = argc == 4 ? strtol(argv[3], NULL, 10) : 0;
  if (width <= 0 || width > UINT16_MAX || height <= 0 || height > UINT16_MAX) {
    fputs("usage: find_objects MODEL WIDTH HEIGHT < FRAMES\n", stderr);
    return 2;
  }

#ifdef _WIN32
  _setmode(_fileno(stdin), _O_BINARY);
#endif

  dwell_model* model;
  dwell_task* task;
  dwell_run_options* options;
  check(dwell_model_load(argv[1], NULL, &model));
  check(dwell_task_create(model, NULL, &task));
  dwell_model_free(model);
  check(dwell_run_options_create(&options));
  check(dwell_run_options_set_timeout(options, 600));

  // A frame is a view, so one serves for all that the buffer holds in turn.
  const size_t bytes = (size_t)width * (size_t)height * 3 / 2;
  void* pixels = malloc(bytes);
  if (pixels == NULL) {
    perror("a frame");
    return 1;
  }
  dwell_frame* frame;
  check(
      dwell_frame_borrow_yuv(pixels, bytes, "nv12", height, width, 0, "bt709", "limited", &frame));
  for (size_t number = 0; fread(pixels, bytes, 1, stdin) == 1; ++number) {
    dwell_answer* answer;
    check(dwell_task_run(task, frame, options, &answer));
    print_objects(number, answer);
    dwell_answer_free(answer);
  }

  dwell_frame_free(frame);
  free(pixels);
  dwell_run_options_free(options);
  dwell_task_free(task);
  return 0;
}
