#include "gpu/kernels/cost.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/math/elementwise.h"
#include "ops/nn/conv.h"

namespace dwell::gpu {
namespace {

constexpr int64_t kUnitRegisters = 65536;
constexpr int64_t kMostRegisters = 255;
constexpr int64_t kUnitWarps = 48;
constexpr int64_t kReservedLocalBytes = 1024;

/// The share of a group's busy time that it cannot overlap with its own waits.
constexpr double kOwnShare = 0.4;

/// Between the largest and the sum, as work on different resources overlaps only in part.
template <class... Times>
double overlapped(Times... times) {
  return std::sqrt((... + (times * times)));
}

}  // namespace

void Work::add_products(double products, double fragments, double tiles, Type type,
                        const Facts& facts) {
  if (facts.ptx > 0 && type != Type::f32) {
    matrix_instructions += 2 * products;
    instructions += 2 * products + 2 * fragments + tiles;
    transfers += 8 * fragments + 2 * tiles;
  } else {
    instructions += (type == Type::f32 ? 64 : 160) * products + 8 * fragments + 8 * tiles;
    transfers += 32 * fragments + 8 * tiles;
  }
}

int resident_groups(const Work& work, const Facts& facts) {
  if (work.local_bytes > facts.local_bytes || 32 * work.warps > facts.max_threads ||
      work.registers > kMostRegisters) {
    return 0;
  }
  const int64_t by_memory =
      std::max<int64_t>(1, facts.unit_local_bytes / (work.local_bytes + kReservedLocalBytes));
  return static_cast<int>(
      std::min({kUnitRegisters / (32 * work.warps * round_up(work.registers, 8)),
                kUnitWarps / work.warps, by_memory}));
}

double cycles_of(const Work& work, const Facts& facts, const Prices& prices) {
  const int64_t resident = resident_groups(work, facts);
  if (resident == 0) return std::numeric_limits<double>::infinity();
  const int64_t per_unit = ceil_div(work.groups, facts.units);
  const double busy = overlapped(
      prices.instruction * work.instructions, prices.transfer * work.transfers,
      prices.matrix_instruction * work.matrix_instructions, prices.cache_byte * work.cache_bytes);
  // A group's own phases do not overlap, so it takes others on the unit to hide them.
  const double alone = kOwnShare * busy + prices.wait * work.waits +
                       prices.barrier * work.barriers +
                       prices.dependent_instruction * work.instructions / work.warps;
  return prices.launch + overlapped(per_unit * busy, ceil_div(per_unit, resident) * alone,
                                    prices.memory_byte * work.memory_bytes / facts.units);
}

Dispatch finish_tiled(Source& source, int64_t groups, const Work& work) {
  Dispatch dispatch =
      source.finish(groups, static_cast<int>(kWarpThreads * work.warps), work.local_bytes,
                    resident_groups(work, source.context().facts));
  dispatch.work = std::make_shared<const Work>(work);
  return dispatch;
}

Shape typical_shape(Shape image, const CodegenContext& context) {
  // The least batch of each class, and the one that stands for it.
  constexpr std::array<std::pair<int64_t, int64_t>, 4> kClasses = {
      {{64, 128}, {24, 32}, {4, 12}, {0, 1}}};
  image[0] = std::ranges::find_if(kClasses, [&](auto batches) {
               return image[0] >= batches.first;
             })->second;
  if (context.plan.has_free_sizes && image[2] * image[3] > 1) image[2] = image[3] = 64;
  return image;
}

int64_t typical_count(int64_t count, const CodegenContext& context) {
  const std::vector<Value*>& inputs = context.plan.graph.inputs();
  const int64_t batch = inputs.empty() || inputs[0]->rank() == 0 ? 0 : inputs[0]->shape[0];
  if (batch == 0 || count % batch != 0) return count;
  return count / batch * typical_shape({batch, 1, 1, 1}, context)[0];
}

double epilogue_instructions(const FusedCall& fused, Type type) {
  const auto of = [&](const Program& program) {
    double count = 0;
    for (const Instruction& step : program) {
      count += step.function == Function::clamp || step.function == Function::hard_swish ? 4 : 10;
    }
    return type == Type::f16 ? count : 2 * count;
  };
  const auto* conv = fused.node().as<Conv>();
  const auto of_call = [&](const Call& call) {
    const auto* elementwise = call.node->as<Elementwise>();
    return elementwise != nullptr ? 30 + of(elementwise->program) : 16;
  };
  double count =
      type == Type::u8 ? of_call(*fused.call) : 2 + (conv != nullptr ? of(conv->epilogue) : 4);
  for (const Call* follower : fused.followers) count += of_call(*follower);
  return count;
}

}  // namespace dwell::gpu
