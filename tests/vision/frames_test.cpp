// Frames in buffers of their exact size, for the sanitizers, and the GPU's kernel against the CPU's
// loops. It runs on the device that DWELL_TEST_GPU names, by default "opencl".
#include <gmock/gmock.h>

#include <cstring>
#include <random>

#include "gpu/drivers/nvrtc.h"
#include "platform/process.h"
#include "vision/task/feeding.h"
#include "vision/task/gpu_preprocessor.h"
#include "vision/yuv_forms.h"

namespace dwell::vision {
namespace {

class RandomFrames {
 public:
  int64_t up_to(int64_t most) { return std::uniform_int_distribution<int64_t>(1, most)(random_); }

  /// It lasts until the next.
  Frame frame(const std::string& form) {
    const YuvFormat format{form, up_to(90), up_to(90), "bt709", up_to(2) == 1 ? "full" : "limited"};
    const bool is_bgr = form == "bgr upside down";
    const bool is_yuv = !is_bgr && form != "grey";
    const int64_t channels = is_bgr ? 3 : 1;
    bytes_ =
        std::vector<uint8_t>(is_yuv ? yuv_bytes(format) : format.height * format.width * channels);
    for (uint8_t& byte : bytes_) byte = static_cast<uint8_t>(random_());
    if (is_yuv) return yuv_frame(bytes_, format);
    Frame frame{bytes_.data(), format.height, format.width, channels};
    if (!is_bgr) return frame;
    frame.pixels += (frame.height - 1) * frame.row_stride + 2;
    frame.row_stride = -frame.row_stride;
    frame.channel_stride = -1;
    return frame;
  }

  Crop crop(const Frame& frame) {
    const auto left = static_cast<double>(up_to(frame.width) - 1);
    const auto top = static_cast<double>(up_to(frame.height) - 1);
    return {frame, {left, top, left + up_to(60), top + up_to(60)}};
  }

 private:
  std::mt19937 random_{1};
  std::vector<uint8_t> bytes_;
};

void expect_the_cpus_bytes(const TensorInfo& target, const PreprocessOptions& options) {
  const std::string device = environment("DWELL_TEST_GPU");
  const Preprocessor preprocessor(target, options);
  GpuPreprocessor gpu(gpu::open_driver(device.empty() ? "opencl" : device), preprocessor);
  RandomFrames random;
  for (const char* form :
       {"nv12", "nv21", "i420", "i444", "yuyv", "uyvy", "grey", "bgr upside down"}) {
    for (const char* fit : {"stretch", "crop", "letterbox", "corner"}) {
      const Frame frame = random.frame(form);
      const TensorInfo sized =
          with_size(target, std::array{3 + random.up_to(50), 3 + random.up_to(50)});
      const bool is_whole = random.up_to(2) == 1;
      std::vector<Framing> framings = {{sized, is_whole ? Crop(frame) : random.crop(frame), fit}};
      if (random.up_to(2) == 1) framings.emplace_back(sized, random.crop(frame), fit);

      Tensor expected(target.dtype, input_shape(framings));
      for (auto* image = static_cast<std::byte*>(expected.data()); const Framing& each : framings) {
        preprocessor.fill(Pixels(frame), each, image);
        image += expected.byte_size() / framings.size();
      }
      GpuPreprocessor::Turn turn(gpu, {});
      const Tensor actual =
          turn.fetch(turn.preprocess(Pixels(frame), framings), target.dtype, expected.shape());
      EXPECT_EQ(std::memcmp(actual.data(), expected.data(), expected.byte_size()), 0)
          << form << ", " << fit;
    }
  }
}

TEST(GpuFrames, GiveTheCpusFloats) {
  expect_the_cpus_bytes(
      {.shape = {1, 3, "h", "w"}},
      {.mean = {1, 20, 99}, .std = {58, 57, 3}, .bgr = true, .pad = {9, 114, 250}});
  expect_the_cpus_bytes({.shape = {1, 1, "h", "w"}}, {.filter = "opencv", .pad = {9, 114, 250}});
}

TEST(GpuFrames, GiveTheCpusBytes) {
  const Quantization steps{.scales = {0.02F}, .zero_points = {-7}};
  expect_the_cpus_bytes({.shape = {1, "h", "w", 3}, .dtype = DType::i8, .quantization = steps},
                        {.filter = "opencv", .mean = {120}, .std = {60}});
}

TEST(GpuFrames, CompileAsCuda) {
  const gpu::Facts card{.units = 132, .ptx = 90};
  std::vector<std::string> texts;
  for (const DType dtype : {DType::u8, DType::f16, DType::f32, DType::f64}) {
    texts.push_back(frame_kernel(card, dtype).text);
  }
  EXPECT_THAT(
      gpu::Nvrtc(card.ptx, /*driver_version=*/13000).compile(gpu::join_kernels(texts, card)),
      ::testing::HasSubstr(gpu::kernel_name(3)));
}

}  // namespace
}  // namespace dwell::vision
