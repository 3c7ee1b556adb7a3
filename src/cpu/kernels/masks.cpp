#include "cpu/kernels/masks.h"

#include <algorithm>
#include <array>
#include <functional>

#include "cpu/kernels/map.h"
#include "ops/math/cast.h"
#include "ops/math/logic.h"

namespace dwell::cpu {
namespace {

using PanelRoutine = void (*)(const Panel& panel);

constexpr int64_t kPiece = 128;

/// Hands out an operand a piece at a time, so that one that broadcasts needs no loop of its own.
template <class T>
class Pieces {
 public:
  Pieces(const Panel& panel, int operand, int64_t run)
      : first_(reinterpret_cast<const T*>(panel.operands[operand].data +
                                          (run * panel.operands[operand].pitch))),
        repeats_(panel.operands[operand].step == 0) {
    if (repeats_) std::fill_n(repeated_.begin(), std::min(kPiece, panel.length), *first_);
  }

  const T* at(int64_t element) const { return repeats_ ? repeated_.data() : first_ + element; }

 private:
  const T* first_;
  bool repeats_;
  std::array<T, kPiece> repeated_;
};

template <class Result, class Function, class... Operand>
void map_piece(Result* to, int64_t count, const Operand*... from) {
  for (int64_t at = 0; at < count; ++at) to[at] = static_cast<Result>(Function()(from[at]...));
}

template <class Result, class Function, class... Operand>
void map_panel(const Panel& panel) {
  for (int64_t run = 0; run < panel.runs && panel.length > 0; ++run) {
    auto* const to = reinterpret_cast<Result*>(panel.output + (run * panel.output_pitch));
    [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
      [&](const auto&... operands) {
        for (int64_t first = 0; first < panel.length; first += kPiece) {
          map_piece<Result, Function>(to + first, std::min(kPiece, panel.length - first),
                                      operands.at(first)...);
        }
      }(Pieces<Operand>(panel, kIndex, run)...);
    }
    (std::make_integer_sequence<int, sizeof...(Operand)>());
  }
}

struct Choose {
  template <class T>
  T operator()(uint8_t condition, T a, T b) const {
    return condition != 0 ? a : b;
  }
};

struct IsTrue {
  template <class T>
  bool operator()(T value) const {
    return value != 0;
  }
};

/// Null for a type that has no loops here.
template <class Pick>
PanelRoutine by_type(DType dtype, Pick pick) {
  switch (dtype) {
    case DType::f32: return pick(float{});
    case DType::i32: return pick(int32_t{});
    case DType::i64: return pick(int64_t{});
    case DType::boolean:
    case DType::u8: return pick(uint8_t{});
    default: return nullptr;
  }
}

template <class T>
PanelRoutine comparison(Compare::Kind kind) {
  switch (kind) {
    case Compare::Kind::equal: return map_panel<uint8_t, std::equal_to<>, T, T>;
    case Compare::Kind::not_equal: return map_panel<uint8_t, std::not_equal_to<>, T, T>;
    case Compare::Kind::less: return map_panel<uint8_t, std::less<>, T, T>;
    case Compare::Kind::less_equal: return map_panel<uint8_t, std::less_equal<>, T, T>;
    case Compare::Kind::greater: return map_panel<uint8_t, std::greater<>, T, T>;
    case Compare::Kind::greater_equal: break;
  }
  return map_panel<uint8_t, std::greater_equal<>, T, T>;
}

PanelRoutine routine_for(const Node& node) {
  const DType from = node.inputs[0]->dtype;
  const DType to = node.output()->dtype;
  if (const auto* compare = node.as<Compare>()) {
    return by_type(from, [&]<class T>(T) { return comparison<T>(compare->kind); });
  }
  if (node.as<Where>() != nullptr) {
    return by_type(to,
                   []<class T>(T) -> PanelRoutine { return map_panel<T, Choose, uint8_t, T, T>; });
  }
  if (to == DType::boolean) {
    return by_type(from, []<class T>(T) -> PanelRoutine { return map_panel<uint8_t, IsTrue, T>; });
  }
  if (from == DType::i32 && to == DType::i64) return map_panel<int64_t, std::identity, int32_t>;
  if (from == DType::i64 && to == DType::i32) return map_panel<int32_t, std::identity, int64_t>;
  if (to == DType::f32) {
    return by_type(from,
                   []<class T>(T) -> PanelRoutine { return map_panel<float, std::identity, T>; });
  }
  if (from != DType::boolean && from != DType::u8) return nullptr;
  return by_type(to,
                 []<class T>(T) -> PanelRoutine { return map_panel<T, std::identity, uint8_t>; });
}

class MaskMap final : public Map {
 public:
  explicit MaskMap(const Node& node) : routine_(routine_for(node)) {
    for (int input = 0; input < std::ssize(node.inputs); ++input) operands.push_back({input});
  }

  void apply(const Panel& panel) const override { routine_(panel); }

 private:
  PanelRoutine routine_;
};

class MaskFamily final : public MapFamily {
 public:
  std::optional<std::string> refusal(const Node& node) const override {
    if (node.as<Compare>() == nullptr && node.as<Where>() == nullptr &&
        node.as<Cast>() == nullptr) {
      return kOtherOperator;
    }
    if (routine_for(node) == nullptr) return "it has no loop for these types";
    return {};
  }

  double cost(const Node& /*node*/, int64_t elements) const override {
    return static_cast<double>(elements);
  }

  std::unique_ptr<const Map> make_map(const Node& node) const override {
    return std::make_unique<MaskMap>(node);
  }
};

}  // namespace

void add_mask_kernel(KernelList& kernels, const TargetSet& targets) {
  CopyRoutines widest;
  targets.for_each_simd([&]<Target kTarget>() { widest = copy_routines<kTarget>(); });
  add_planar_map_kernel(kernels, "mask", std::make_shared<MaskFamily>(), widest);
}

}  // namespace dwell::cpu
