#include "cpu/harness.h"

#include <algorithm>
#include <limits>

#include "base/alignment.h"
#include "base/errors.h"
#include "cpu/memory.h"
#include "cpu/rings.h"
#include "cpu/stage.h"
#include "support/compare.h"

namespace dwell::test {
namespace {

/// One way to place a call's tensors and run it.
struct Trial {
  const char* name;
  bool on_views = false;
  int threads = 1;
  bool in_place = false;
  bool between_rings = false;
};

class Checker {
 public:
  Checker(const Graph& graph, Random& random, const CheckOptions& options)
      : node_(graph.nodes().back()), random_(random), options_(options) {
    std::vector<Tensor> given = options.inputs;
    for (size_t index = given.size(); index < graph.inputs().size(); ++index) {
      given.push_back(random.tensor(graph.inputs()[index]->dtype, graph.inputs()[index]->shape));
    }
    for (const Value* input : node_.inputs) {
      if (input == nullptr || input->constant) {
        inputs_.push_back(input == nullptr ? Tensor() : input->constant.value_or(Tensor()));
      } else {
        inputs_.push_back(given[std::ranges::find(graph.inputs(), input) - graph.inputs().begin()]);
      }
    }
    expected_ = node_.op->evaluate(node_, inputs_);
  }

  /// Whether the kernel accepts.
  bool check(const cpu::Kernel& kernel, Layout layout) {
    const Request request{node_, layout, options_.precision};
    if (layout != Layout::planar && node_.output()->rank() != 4) return false;
    if (kernel.refusal(request)) return false;
    check(kernel, request, {.name = "dense"});
    check(kernel, request, {.name = "dense on 3 threads", .threads = 3});
    check(kernel, request, {.name = "views", .on_views = true, .threads = random_.pick({1, 3})});
    if (kernel.may_overwrite(request, 0)) {
      check(kernel, request,
            {.name = "in place", .on_views = random_.chance(), .threads = 3, .in_place = true});
    }
    if (layout == Layout::channels_last &&
        dynamic_cast<const cpu::StageKernel*>(&kernel) != nullptr) {
      check(kernel, request, {.name = "between rings", .between_rings = true});
    }
    return true;
  }

 private:
  void check(const cpu::Kernel& kernel, const Request& request, const Trial& trial) {
    Call call{.kernel = &kernel, .node = &node_, .layout = request.layout};
    std::vector<PlacedTensor> placed;
    const auto place = [&](const Value& value, Access access) {
      Descriptor descriptor = random_descriptor(value.dtype, value.shape, {access, request.layout},
                                                trial.on_views, random_);
      descriptor.buffer = static_cast<int>(placed.size());
      return placed.emplace_back(descriptor).descriptor();
    };
    for (const Value* output : node_.outputs) {
      call.outputs.push_back(place(*output, kernel.writes(request)));
    }
    for (int index = 0; index < std::ssize(inputs_); ++index) {
      const Value* input = node_.inputs[index];
      if (input == nullptr) {
        call.inputs.emplace_back();
      } else if (const Access access = kernel.reads(request, index); access == Access::none) {
        call.inputs.push_back({.dtype = input->dtype, .shape = input->shape});
      } else {
        call.inputs.push_back(trial.in_place && index == 0 ? call.outputs[0]
                                                           : place(*input, access));
        placed[call.inputs.back().buffer].write(inputs_[index]);
      }
    }
    std::vector<std::byte*> buffers(placed.size());
    std::ranges::transform(placed, buffers.begin(), &PlacedTensor::buffer);

    cpu::Context context(cpu::TargetSet::detect(), trial.threads);
    if (!trial.between_rings || !run_between_rings(call, buffers, context, random_)) {
      run(*kernel.prepare(call, context), buffers, trial.threads);
    }
    for (size_t index = 0; const Tensor& expected : expected_) {
      const PlacedTensor& output = placed[index++];
      EXPECT_TRUE(matches(output.read(), expected, options_.tolerance)) << describe(call, trial);
      EXPECT_TRUE(output.has_intact_gaps()) << describe(call, trial);
    }
  }

  static void run(const cpu::Task& task, std::span<std::byte* const> buffers, int threads) {
    const int64_t pitch = round_up(task.scratch_bytes(), kCacheLine);
    const GuardedBytes scratch(pitch * threads);
    const GuardedBytes shared(round_up(task.shared_scratch_bytes(), kCacheLine));
    Team team(threads);
    StopSignal never;
    task.run({buffers, team, never, shared.data(), scratch.data(), pitch});
  }

  std::string describe(const Call& call, const Trial& trial) const {
    std::string result = text(call.kernel->name(), " in ", name_of(call.layout), ", ", trial.name,
                              ": ", node_.op->name(), " ", node_.op->describe());
    for (const auto* side : {&call.inputs, &call.outputs}) {
      for (const Descriptor& tensor : *side) {
        result += text("\n  ", name_of(tensor.dtype), to_string(tensor.shape), " pitches ",
                       to_string(tensor.pitches), " block ", tensor.block);
      }
    }
    return result;
  }

  const Node& node_;
  Random& random_;
  const CheckOptions& options_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> expected_;
};

}  // namespace

const cpu::KernelList& all_kernels() {
  static const cpu::KernelList kernels =
      cpu::make_kernels(cpu::TargetSet::detect().with(cpu::Target::plaintiles));
  return kernels;
}

KernelNames check_kernels(const Graph& graph, Random& random, const CheckOptions& options) {
  Checker checker(graph, random, options);
  KernelNames ran;
  for (const auto& kernel : std::span(all_kernels()).first(all_kernels().size() - 1)) {
    for (const Layout layout : kernel->layouts()) {
      // One failure says enough, and hundreds would hide it.
      if (::testing::Test::HasFailure() || !checker.check(*kernel, layout)) continue;
      ran.insert(kernel->name());
    }
  }
  return ran;
}

::testing::AssertionResult covers(const KernelNames& ran, std::string_view prefix) {
  bool is_listed = false;
  for (const auto& kernel : all_kernels()) {
    if (!kernel->name().starts_with(prefix)) continue;
    if (!ran.contains(kernel->name())) {
      return ::testing::AssertionFailure() << kernel->name() << " never ran";
    }
    is_listed = true;
  }
  if (is_listed) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "no kernel's name starts with " << prefix;
}

Value* add_random_input(Graph& graph, DType dtype, Shape shape, Random& random) {
  Value* input = graph.add_input(text("x", graph.inputs().size()), dtype, std::move(shape));
  if (dtype == DType::u8) input->quantization = random_quantization(random);
  return input;
}

Quantization random_quantization(Random& random) {
  return {{random.real(0.01F, 0.04F)}, {static_cast<int32_t>(random.integer(0, 255))}};
}

Tensor floats_with_specials(Shape shape, Random& random, float bound) {
  using Limits = std::numeric_limits<float>;
  Tensor tensor = random.floats(std::move(shape), -bound, bound);
  for (float& element : tensor.elements<float>()) {
    if (!random.chance(0.03)) continue;
    element = random.pick({Limits::quiet_NaN(), Limits::infinity(), -Limits::infinity(), 0.F});
  }
  return tensor;
}

}  // namespace dwell::test
