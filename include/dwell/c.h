// Dwell for C99, and for any language that can call C. Link `libdwell_c`.
//
// - Only numbers, strings, arrays of those and opaque handles cross this interface. Later releases
//   add functions and constants, and change none.
// - A function that can fail returns a status, and `dwell_last_error` then says why.
// - A pointer may be null only where a comment says so, or if it is to an array of no elements.
//   Strings are UTF-8 and end with a zero. Strings and arrays are copied unless they are borrowed.
// - A handle that comes back without `const` is the caller's to free, and is null after a failure.
//   Freeing null does nothing. What comes back as `const` lives as long as the handle it came from.
// - Any number of threads may use a handle at once where it is taken as `const`.
#ifndef DWELL_C_H
#define DWELL_C_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(_WIN32) && defined(DWELL_C_BUILDING)
#define DWELL_API __declspec(dllexport)
#else
#define DWELL_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

// Statuses

typedef int32_t dwell_status;
enum {
  DWELL_OK = 0,
  /// The model file is missing, damaged or contradicts itself.
  DWELL_MODEL_ERROR = 1,
  /// The model is valid, but uses something that Dwell does not implement.
  DWELL_UNSUPPORTED_ERROR = 2,
  /// An argument is null, or has the wrong name, shape, type or value.
  DWELL_INPUT_ERROR = 3,
  /// The device cannot start, or cannot do what was asked, or memory is short.
  DWELL_DEVICE_ERROR = 4,
  /// The run's timeout passed, or it was cancelled. The model works on.
  DWELL_CANCELLED_ERROR = 5,
  /// A fault of Dwell's own.
  DWELL_INTERNAL_ERROR = 6
};

/// The message of this thread's latest failure, until its next. It is empty before the first.
DWELL_API const char* dwell_last_error(void);
/// The release, as "MAJOR.MINOR.PATCH".
DWELL_API const char* dwell_version(void);

// Tensors

typedef int32_t dwell_dtype;
enum {
  DWELL_FLOAT32 = 0,
  DWELL_FLOAT16 = 1,
  DWELL_FLOAT64 = 2,
  DWELL_INT8 = 3,
  DWELL_UINT8 = 4,
  DWELL_INT16 = 5,
  DWELL_INT32 = 6,
  DWELL_INT64 = 7,
  /// A byte of 0 or 1.
  DWELL_BOOL = 8
};

/// A dense, row-major array in the host's memory.
typedef struct dwell_tensor dwell_tensor;

/// The caller keeps `data` alive, and Dwell never writes to it. It must be aligned for `dtype`, and
/// `bytes` must be the array's size.
DWELL_API dwell_status dwell_tensor_borrow(dwell_dtype dtype, const int64_t* shape, size_t rank,
                                           const void* data, size_t bytes, dwell_tensor** tensor);
DWELL_API void dwell_tensor_free(dwell_tensor* tensor);
DWELL_API dwell_status dwell_tensor_dtype(const dwell_tensor* tensor, dwell_dtype* dtype);
DWELL_API dwell_status dwell_tensor_shape(const dwell_tensor* tensor, const int64_t** shape,
                                          size_t* rank);
DWELL_API dwell_status dwell_tensor_data(const dwell_tensor* tensor, const void** data,
                                         size_t* bytes);

// Loading

/// Each option is as in <dwell/model.h>. The load checks its value.
typedef struct dwell_load_options dwell_load_options;

DWELL_API dwell_status dwell_load_options_create(dwell_load_options** options);
DWELL_API void dwell_load_options_free(dwell_load_options* options);
/// "cpu", "reference", "opencl[:N]" or "cuda[:N]".
DWELL_API dwell_status dwell_load_options_set_device(dwell_load_options* options,
                                                     const char* device);
DWELL_API dwell_status dwell_load_options_set_threads(dwell_load_options* options, int32_t threads);
/// "f32", "f16" or "bf16".
DWELL_API dwell_status dwell_load_options_set_precision(dwell_load_options* options,
                                                        const char* precision);
/// Any tensors of the file, in place of its outputs.
DWELL_API dwell_status dwell_load_options_set_outputs(dwell_load_options* options,
                                                      const char* const* names, size_t count);
DWELL_API dwell_status dwell_load_options_set_memory_limit(dwell_load_options* options,
                                                           int64_t bytes);

typedef struct dwell_model dwell_model;

/// `options` may be null.
DWELL_API dwell_status dwell_model_load(const char* path, const dwell_load_options* options,
                                        dwell_model** model);
/// `options` may be null. The model does not need `data` afterwards.
DWELL_API dwell_status dwell_model_load_bytes(const void* data, size_t bytes,
                                              const dwell_load_options* options,
                                              dwell_model** model);
DWELL_API void dwell_model_free(dwell_model* model);

// Inputs and outputs

typedef struct dwell_tensor_info dwell_tensor_info;

DWELL_API dwell_status dwell_model_input_count(const dwell_model* model, size_t* count);
DWELL_API dwell_status dwell_model_input(const dwell_model* model, size_t index,
                                         const dwell_tensor_info** info);
DWELL_API dwell_status dwell_model_output_count(const dwell_model* model, size_t* count);
DWELL_API dwell_status dwell_model_output(const dwell_model* model, size_t index,
                                          const dwell_tensor_info** info);

/// A name has the file's bytes, which need not be UTF-8.
DWELL_API dwell_status dwell_tensor_info_name(const dwell_tensor_info* info, const char** name);
DWELL_API dwell_status dwell_tensor_info_dtype(const dwell_tensor_info* info, dwell_dtype* dtype);
DWELL_API dwell_status dwell_tensor_info_rank(const dwell_tensor_info* info, size_t* rank);
/// A free dimension has a size of -1 and a name. A fixed one gives null for its name.
DWELL_API dwell_status dwell_tensor_info_dimension(const dwell_tensor_info* info, size_t axis,
                                                   int64_t* size, const char** name);
/// real = (stored - zero point) * scale. `count` is 0 if the tensor is not quantized, 1 for one
/// pair in all, or else the size of `axis`.
DWELL_API dwell_status dwell_tensor_info_quantization(const dwell_tensor_info* info,
                                                      const float** scales,
                                                      const int32_t** zero_points, size_t* count,
                                                      int32_t* axis);

// Running

/// What ends a run early, with `DWELL_CANCELLED_ERROR`. Any number of runs may share them.
typedef struct dwell_run_options dwell_run_options;

DWELL_API dwell_status dwell_run_options_create(dwell_run_options** options);
DWELL_API void dwell_run_options_free(dwell_run_options* options);
/// It counts from the start of each call that is given these options.
DWELL_API dwell_status dwell_run_options_set_timeout(dwell_run_options* options, double seconds);
/// Stops every run with these options, now and later. Any thread may call it while they run.
DWELL_API dwell_status dwell_run_options_cancel(dwell_run_options* options);

/// Takes a tensor for each input and gives a new one for each output, in the model's order. The
/// outputs may outlive the model and the inputs. `options` may be null.
DWELL_API dwell_status dwell_model_run(const dwell_model* model, const dwell_tensor* const* inputs,
                                       size_t input_count, const dwell_run_options* options,
                                       dwell_tensor** outputs, size_t output_count);

// Frames

/// 8-bit pixels that the caller keeps alive. Strides are in bytes.
typedef struct dwell_frame dwell_frame;

/// `form` is "rgb", "bgr", "rgba", "bgra" or "grey". A `row_stride` of 0 means rows without
/// padding. `bytes` must reach the last pixel.
DWELL_API dwell_status dwell_frame_borrow(const void* data, size_t bytes, const char* form,
                                          int64_t height, int64_t width, int64_t row_stride,
                                          dwell_frame** frame);
/// One buffer of exactly the frame's size. `form` is "nv12", "nv21", "i420", "yv12", "i422",
/// "i444", "yuyv" or "uyvy". `row_stride` is the first plane's, or 0, and the others follow suit.
/// `matrix` is "bt601", "bt709" or "bt2020", and `range` is "limited" or "full".
DWELL_API dwell_status dwell_frame_borrow_yuv(const void* data, size_t bytes, const char* form,
                                              int64_t height, int64_t width, int64_t row_stride,
                                              const char* matrix, const char* range,
                                              dwell_frame** frame);
/// Planes that lie apart, as a video decoder gives them. A sample of `u` and `v` covers 1 or 2
/// pixels `across` and `down`. NV12 has `v` at `u + 1`, and a `sample_stride` of 2. The caller
/// vouches for the planes' sizes, and the task's run checks the rest.
DWELL_API dwell_status dwell_frame_borrow_yuv_planes(const void* y, const void* u, const void* v,
                                                     int64_t height, int64_t width,
                                                     int64_t y_row_stride, int64_t uv_row_stride,
                                                     int64_t sample_stride, int32_t across,
                                                     int32_t down, const char* matrix,
                                                     const char* range, dwell_frame** frame);
DWELL_API void dwell_frame_free(dwell_frame* frame);

// Tasks

/// Each option is as in <dwell/task.h>. Creating the task checks its value. One that is not set
/// comes from the model's file, or else from the decoder's family of networks.
typedef struct dwell_task_options dwell_task_options;

DWELL_API dwell_status dwell_task_options_create(dwell_task_options** options);
DWELL_API void dwell_task_options_free(dwell_task_options* options);
DWELL_API dwell_status dwell_task_options_set_decoder(dwell_task_options* options,
                                                      const char* decoder);
DWELL_API dwell_status dwell_task_options_set_labels(dwell_task_options* options,
                                                     const char* const* labels, size_t count);
DWELL_API dwell_status dwell_task_options_set_score(dwell_task_options* options, double score);
DWELL_API dwell_status dwell_task_options_set_overlap(dwell_task_options* options, double overlap);
DWELL_API dwell_status dwell_task_options_set_max_boxes(dwell_task_options* options, int32_t count);
DWELL_API dwell_status dwell_task_options_set_top(dwell_task_options* options, int32_t count);
DWELL_API dwell_status dwell_task_options_set_keypoints(dwell_task_options* options, int32_t count);
DWELL_API dwell_status dwell_task_options_set_fit(dwell_task_options* options, const char* fit);
DWELL_API dwell_status dwell_task_options_set_filter(dwell_task_options* options,
                                                     const char* filter);
DWELL_API dwell_status dwell_task_options_set_mean(dwell_task_options* options,
                                                   const double* values, size_t count);
DWELL_API dwell_status dwell_task_options_set_std(dwell_task_options* options, const double* values,
                                                  size_t count);
DWELL_API dwell_status dwell_task_options_set_bgr(dwell_task_options* options, bool bgr);
DWELL_API dwell_status dwell_task_options_set_pad(dwell_task_options* options,
                                                  const int32_t* levels, size_t count);
DWELL_API dwell_status dwell_task_options_set_size(dwell_task_options* options, int64_t height,
                                                   int64_t width);
/// For each input but the one that takes the frame. The elements are copied.
DWELL_API dwell_status dwell_task_options_set_input(dwell_task_options* options, const char* name,
                                                    const dwell_tensor* tensor);

/// A model with its preprocessing and its decoder.
typedef struct dwell_task dwell_task;
/// What a task makes of a frame or a region. Places are always in the whole frame's pixels.
typedef struct dwell_answer dwell_answer;

/// `options` may be null. The task may outlive them and the model.
DWELL_API dwell_status dwell_task_create(const dwell_model* model,
                                         const dwell_task_options* options, dwell_task** task);
DWELL_API void dwell_task_free(dwell_task* task);
/// `options` may be null. The answer may outlive the task and the frame.
DWELL_API dwell_status dwell_task_run(const dwell_task* task, const dwell_frame* frame,
                                      const dwell_run_options* options, dwell_answer** answer);
/// Gives `count` answers. `corners` has the left, top, right and bottom of each region in turn.
/// `options` may be null.
DWELL_API dwell_status dwell_task_run_regions(const dwell_task* task, const dwell_frame* frame,
                                              const double* corners, size_t count,
                                              const dwell_run_options* options,
                                              dwell_answer** answers);

// Answers. A part that the decoder does not give has a count of 0, or comes back as null. So does
// the label of a class that has no name.

/// An object that a detector found.
typedef struct dwell_box dwell_box;

DWELL_API void dwell_answer_free(dwell_answer* answer);
DWELL_API dwell_status dwell_answer_decoder(const dwell_answer* answer, const char** decoder);
/// A classifier's best classes, the best first.
DWELL_API dwell_status dwell_answer_top_count(const dwell_answer* answer, size_t* count);
DWELL_API dwell_status dwell_answer_top(const dwell_answer* answer, size_t index,
                                        int64_t* class_index, const char** label, double* score);
/// A detector's objects, the best first.
DWELL_API dwell_status dwell_answer_box_count(const dwell_answer* answer, size_t* count);
DWELL_API dwell_status dwell_answer_box(const dwell_answer* answer, size_t index,
                                        const dwell_box** box);
/// int32, [height, width], from `left` and `top`. It is -1 where a crop kept the model from
/// looking.
DWELL_API dwell_status dwell_answer_class_map(const dwell_answer* answer,
                                              const dwell_tensor** classes, int64_t* left,
                                              int64_t* top);
/// The classes that occur in the class map, each with its share of the pixels, the largest first.
DWELL_API dwell_status dwell_answer_share_count(const dwell_answer* answer, size_t* count);
DWELL_API dwell_status dwell_answer_share(const dwell_answer* answer, size_t index,
                                          int64_t* class_index, const char** label, double* score);
/// float32, [length].
DWELL_API dwell_status dwell_answer_embedding(const dwell_answer* answer,
                                              const dwell_tensor** embedding);
/// The model's own outputs, for this one image.
DWELL_API dwell_status dwell_answer_output_count(const dwell_answer* answer, size_t* count);
DWELL_API dwell_status dwell_answer_output(const dwell_answer* answer, size_t index,
                                           const dwell_tensor** output);

DWELL_API dwell_status dwell_box_class(const dwell_box* box, int64_t* class_index,
                                       const char** label, double* score);
/// Writes four numbers: left, top, right and bottom. They enclose a rotated box.
DWELL_API dwell_status dwell_box_corners(const dwell_box* box, double* corners);
/// `x` and `y` are the centre, and `angle` is in radians, clockwise. All are 0 unless `is_rotated`.
DWELL_API dwell_status dwell_box_rotated(const dwell_box* box, bool* is_rotated, double* x,
                                         double* y, double* width, double* height, double* angle);
DWELL_API dwell_status dwell_box_keypoint_count(const dwell_box* box, size_t* count);
DWELL_API dwell_status dwell_box_keypoint(const dwell_box* box, size_t index, double* x, double* y,
                                          double* score);
/// Booleans, [height, width], from `left` and `top`.
DWELL_API dwell_status dwell_box_mask(const dwell_box* box, const dwell_tensor** pixels,
                                      int64_t* left, int64_t* top);

#ifdef __cplusplus
}
#endif

#endif  // DWELL_C_H
