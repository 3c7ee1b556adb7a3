#include "plan/fake_device.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "ops/math/elementwise.h"
#include "ops/nn/conv.h"
#include "ops/nn/pool.h"
#include "ops/shape/reshape.h"
#include "plan/elements.h"

namespace dwell::test {
namespace {

using enum Layout;
using Refusal = std::optional<std::string>;

constexpr int kGarbage = 0x7b;

struct Traits {
  Refusal (*refusal)(const Node&);
  Access (*reads)(const Node&, int);
  Access writes = Access::pitched;
  bool in_place = false;
};

class FakeKernel final : public Kernel {
 public:
  FakeKernel(std::string name, std::vector<Layout> layouts, Traits traits)
      : Kernel(std::move(name), std::move(layouts)), traits_(traits) {}

  Refusal refusal(const Request& request) const override { return traits_.refusal(request.node); }
  double cost(const Request& /*request*/) const override { return 1000; }
  Access reads(const Request& request, int input) const override {
    return traits_.reads(request.node, input);
  }
  Access writes(const Request& /*request*/) const override { return traits_.writes; }
  bool may_overwrite(const Request& /*request*/, int /*input*/) const override {
    return traits_.in_place;
  }
  bool can_continue_chain() const override { return name() == "conv"; }

 private:
  Traits traits_;
};

template <class Kind>
Refusal only(const Node& node) {
  return node.as<Kind>() != nullptr ? Refusal() : "";
}

Refusal only_max_pool(const Node& node) {
  const auto* pool = node.as<Pool>();
  if (pool == nullptr) return "";
  return pool->kind == Pool::Kind::max ? Refusal() : "it only takes the maximum";
}

template <Access access>
Access always(const Node& /*node*/, int /*input*/) {
  return access;
}

Access conv_access(const Node& /*node*/, int input) {
  return input == 0 ? Access::pitched : Access::none;
}

Access elementwise_access(const Node& node, int input) {
  return node.inputs[input]->shape == node.output()->shape ? Access::pitched : Access::strided;
}

const FakeKernel kConv("conv", {channels_last, blocked8, blocked16}, {only<Conv>, conv_access});
const FakeKernel kElementwise("elementwise", {channels_last, planar, blocked8, blocked16},
                              {only<Elementwise>, elementwise_access, Access::pitched, true});
const FakeKernel kPool("pool", {channels_last, planar, blocked8},
                       {only_max_pool, always<Access::dense>, Access::dense});
const FakeKernel kCopy("copy", {planar}, {only<Reshape>, always<Access::any>});
const FakeKernel kReference("reference", {planar},
                            {[](const Node&) { return Refusal(); }, always<Access::dense>,
                             Access::dense});
const std::array<const Kernel*, 5> kKernels = {&kConv, &kElementwise, &kPool, &kCopy, &kReference};

bool is_granted(Access access, const Descriptor& tensor, Layout layout) {
  if (access == Access::none) return tensor.buffer < 0;
  if (access == Access::dense) return tensor.is_dense(layout);
  if (access == Access::pitched) {
    return tensor.fits(layout) && std::ranges::count(tensor.pitches, 0) == 0;
  }
  return access == Access::any || tensor.block == 1;
}

class FakeExecutable final : public Executable {
 public:
  explicit FakeExecutable(const Plan& plan) : plan_(plan) {}

  void run(const Job& job, RunContext& /*context*/) const override {
    Tensor arena(DType::u8, {plan_.arena_bytes});
    std::memset(arena.data(), kGarbage, arena.byte_size());
    std::vector<Tensor> memory;
    for (const Buffer& buffer : plan_.buffers) {
      switch (buffer.home) {
        case Buffer::Home::arena:
          memory.push_back(Tensor::borrow(DType::u8, {buffer.bytes},
                                          arena.elements<uint8_t>().data() + buffer.place));
          break;
        case Buffer::Home::input: memory.push_back(job.inputs[buffer.place]); break;
        case Buffer::Home::output: memory.push_back(job.outputs[buffer.place]); break;
        case Buffer::Home::constant: memory.push_back(*buffer.constant); break;
        case Buffer::Home::fused: memory.emplace_back(DType::u8, Shape{buffer.bytes}); break;
      }
    }
    for (const Step& step : plan_.steps) {
      for (const Call& call : step.calls) run_call(call, memory);
    }
  }

 private:
  void run_call(const Call& call, std::vector<Tensor>& memory) const {
    SCOPED_TRACE(call.kernel->name());
    const Request request{*call.node, call.layout};
    std::vector<Tensor> operands;
    for (int index = 0; const Descriptor& input : call.inputs) {
      const Value* value = call.node->inputs[index];
      EXPECT_EQ(input.shape, value->shape);
      EXPECT_TRUE(is_granted(call.kernel->reads(request, index++), input, call.layout));
      operands.push_back(input.buffer < 0 ? *value->constant : gather(input, memory[input.buffer]));
    }
    const Descriptor& output = call.outputs[0];
    const Buffer::Home home = plan_.buffers[output.buffer].home;
    EXPECT_TRUE(home != Buffer::Home::input && home != Buffer::Home::constant);
    EXPECT_TRUE(call.kernel == &kCopy ||
                is_granted(call.kernel->writes(request), output, call.layout));
    scatter(call.node->op->evaluate(*call.node, operands)[0], output, memory[output.buffer]);
  }

  static bool lies_within(const Descriptor& tensor, const Tensor& memory) {
    const auto end = static_cast<size_t>(tensor.offset + tensor.extent());
    return tensor.offset >= 0 && end * size_of(tensor.dtype) <= memory.byte_size();
  }

  static Tensor gather(const Descriptor& from, const Tensor& memory) {
    EXPECT_TRUE(lies_within(from, memory));
    Tensor result(from.dtype, from.shape);
    copy_elements(from, memory.data(), Descriptor::dense(from.dtype, from.shape, planar),
                  result.data());
    return result;
  }

  static void scatter(const Tensor& result, const Descriptor& to, Tensor& memory) {
    ASSERT_TRUE(lies_within(to, memory));
    if (to.block > 1) {
      // Real kernels may write whole blocks.
      Descriptor padded = to;
      padded.shape[1] = round_up(to.shape[1], to.block);
      Tensor garbage(to.dtype, padded.shape);
      std::memset(garbage.data(), kGarbage, garbage.byte_size());
      copy_elements(Descriptor::dense(to.dtype, padded.shape, planar), garbage.data(), padded,
                    memory.data());
    }
    copy_elements(Descriptor::dense(to.dtype, to.shape, planar), result.data(), to, memory.data());
  }

  const Plan& plan_;
};

int count_uses(const Plan& plan, int buffer) {
  int64_t count = 0;
  for (const Step& step : plan.steps) {
    for (const Call& call : step.calls) {
      count += std::ranges::count(call.inputs, buffer, &Descriptor::buffer) +
               std::ranges::count(call.outputs, buffer, &Descriptor::buffer);
    }
  }
  return static_cast<int>(count);
}

}  // namespace

std::span<const Kernel* const> FakeDevice::kernels() const { return kKernels; }

void FakeDevice::fuse(Plan& plan) const {
  for (size_t index = 0; fuses_ && index + 1 < plan.steps.size();) {
    std::vector<Call>& calls = plan.steps[index].calls;
    const Call& next = plan.steps[index + 1].calls[0];
    const int buffer = calls.back().outputs[0].buffer;
    if (calls.back().kernel != &kConv || next.inputs[0].buffer != buffer ||
        plan.buffers[buffer].home != Buffer::Home::arena || count_uses(plan, buffer) != 2) {
      ++index;
      continue;
    }
    plan.buffers[buffer].home = Buffer::Home::fused;
    calls.push_back(next);
    plan.steps.erase(plan.steps.begin() + static_cast<ptrdiff_t>(index) + 1);
  }
}

std::unique_ptr<Executable> FakeDevice::compile(const Plan& plan) {
  return std::make_unique<FakeExecutable>(plan);
}

}  // namespace dwell::test
