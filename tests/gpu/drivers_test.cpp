#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <set>

#include "gpu/code/disk_cache.h"
#include "gpu/drivers/driver.h"
#include "gpu/drivers/nvrtc.h"
#include "gpu/fusion.h"
#include "gpu/harness.h"
#include "gpu/kernels/kernel.h"
#include "gpu/storage.h"
#include "passes/passes.h"
#include "support/networks.h"
#include "support/random_networks.h"

namespace dwell::test {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

constexpr gpu::Facts kH100 = {132, 1024, 227 << 10, 228 << 10, 90};

/// Plans for a GPU that need not be there.
class AbsentGpu final : public Device {
 public:
  std::string isa() const override { return "absent"; }
  int threads() const override { return 1; }
  std::span<const Kernel* const> kernels() const override { return gpu::kernel_list(); }
  void adapt(Plan& plan) const override { gpu::adapt_storage(plan); }
  void fuse(Plan& plan) const override { gpu::fuse_steps(plan, kH100); }
  std::unique_ptr<Executable> compile(const Plan& /*plan*/) override { return nullptr; }
};

std::vector<std::string> kernel_texts(const Graph& graph, const Shape& shape, Precision precision) {
  const Plan plan = make_plan(graph, {&shape, 1}, AbsentGpu(), {.precision = precision});
  std::set<std::string> texts;
  for (const Step& step : plan.steps) {
    for (const gpu::Dispatch& dispatch : gpu::lower(step, {kH100, plan}))
      texts.insert(dispatch.text);
  }
  return {texts.begin(), texts.end()};
}

TEST(GpuSource, CompilesAsCuda) {
  auto texts = kernel_texts(blocks_of_every_form(1), {1, 3, 29, 22}, Precision::f16);
  RandomNetwork network = random_network(2, {.quantized = true, .blocks = 3});
  run_passes(network.graph, {});
  for (std::string& more : kernel_texts(network.graph, network.inputs[0].shape(), Precision::f32)) {
    texts.push_back(std::move(more));
  }
  const std::string binary = gpu::compile_with_nvrtc(gpu::join_kernels(texts, kH100), kH100.ptx);
  EXPECT_THAT(binary, HasSubstr(gpu::kernel_name(texts.size() - 1)));
}

TEST(GpuSource, IsTheSameForEverySizeThatIsFree) {
  Builder b;
  Value* x =
      b.conv(b.input({1, 3, new_free_size(), new_free_size()}), 16, {.size = 3, .stride = 2});
  const Graph graph = b.finish({b.mean(b.conv(b.depthwise(b.conv(x, 48), {.size = 5}), 16))});
  EXPECT_EQ(kernel_texts(graph, {1, 3, 32, 48}, Precision::f16),
            kernel_texts(graph, {1, 3, 301, 75}, Precision::f16));
}

TEST(GpuCache, TreatsADamagedOrUnwritableFileAsAbsent) {
  const auto folder = std::filesystem::path(::testing::TempDir()) / text("dwell-cache-", getpid());
  const gpu::DiskCache cache(folder);
  cache.store("key", "value");
  EXPECT_EQ(cache.find("key"), "value");
  EXPECT_EQ(cache.find("other"), std::nullopt);
  const std::filesystem::path file = *std::filesystem::directory_iterator(folder);
  std::ofstream(file, std::ios::app) << '!';
  EXPECT_EQ(cache.find("key"), std::nullopt);

  const gpu::DiskCache blocked(file / "below a file");
  blocked.store("key", "value");
  EXPECT_EQ(blocked.find("key"), std::nullopt);
  std::filesystem::remove_all(folder);
}

TEST(GpuDriver, SaysWhatWentWrongAndLivesOn) {
  gpu::Driver& driver = gpu::open_driver(gpu_name());
  EXPECT_THAT([] { gpu::open_driver(gpu_name().substr(0, gpu_name().find(':')) + ":99"); },
              ThrowsMessage<DeviceError>(HasSubstr(":99' cannot start")));
  EXPECT_THAT([&] { driver.compile("void f(void) { undeclared_name; }"); },
              ThrowsMessage<DeviceError>(HasSubstr("undeclared_name")));
  EXPECT_THAT([&] { driver.allocate(int64_t{1} << 46); },
              ThrowsMessage<DeviceError>(HasSubstr("out of memory")));
  const gpu::Memory memory = driver.allocate(4);
  const int32_t written = 42;
  int32_t read = 0;
  driver.write({memory.get()}, &written, 4);
  driver.read(&read, {memory.get()}, 4);
  EXPECT_EQ(read, written);
}

TEST(GpuDriver, IsRefusedAfterFork) {
  gpu::Memory memory = gpu::open_driver(gpu_name()).allocate(4);
  const pid_t child = fork();
  if (child == 0) {
    memory.reset();
    try {
      gpu::open_driver(gpu_name());
    } catch (const DeviceError& error) {
      _exit(std::string_view(error.what()).find("after fork") == std::string::npos ? 1 : 0);
    }
    _exit(2);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace dwell::test
