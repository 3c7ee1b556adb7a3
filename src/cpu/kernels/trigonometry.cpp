#include <cmath>

#include "cpu/kernels/plain_maps.h"
#include "ops/math/math_function.h"

namespace dwell::cpu {
namespace {

template <class Real>
struct Sine {
  float operator()(float angle) const { return static_cast<float>(std::sin(Real{angle})); }
};

template <class Real>
struct Cosine {
  float operator()(float angle) const { return static_cast<float>(std::cos(Real{angle})); }
};

template <class Real>
struct ArcTangent {
  float operator()(float slope) const { return static_cast<float>(std::atan(Real{slope})); }
};

template <class Real>
PanelRoutine routine_in(const Node& node) {
  switch (node.as<MathFunction>()->kind) {
    case MathFunction::Kind::sin: return map_panel<float, Sine<Real>, float>;
    case MathFunction::Kind::cos: return map_panel<float, Cosine<Real>, float>;
    case MathFunction::Kind::atan: return map_panel<float, ArcTangent<Real>, float>;
    default: return nullptr;
  }
}

/// C libraries differ in the last bit of a float.
PanelRoutine trigonometry_routine(const Node& node) {
  return node.reproducible ? routine_in<double>(node) : routine_in<float>(node);
}

class TrigonometryFamily final : public PlainFamily {
 public:
  TrigonometryFamily() : PlainFamily(trigonometry_routine) {}

  bool serves(const Node& node) const override {
    return node.as<MathFunction>() != nullptr && node.output()->dtype == DType::f32;
  }
};

}  // namespace

void add_trigonometry_kernel(KernelList& kernels, const CopyRoutines& copy) {
  add_planar_map_kernel(kernels, "trigonometry", std::make_shared<TrigonometryFamily>(), copy);
}

}  // namespace dwell::cpu
