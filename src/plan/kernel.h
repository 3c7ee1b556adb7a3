#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "graph/descriptor.h"
#include "graph/graph.h"

namespace dwell {

enum class Precision : uint8_t { f32, bf16, f16 };

/// A node of a graph with static shapes, as a kernel is asked to run it.
struct Request {
  const Node& node;
  Layout layout = Layout::planar;
  /// What the user asked for float layers.
  Precision precision = Precision::f32;
};

/// How a kernel needs a tensor to lie in memory. No pitch is ever negative.
enum class Access : uint8_t {
  none,     ///< not at all: a constant that the kernel packs, or a parameter
  any,      ///< with any pitches and blocking
  strided,  ///< with any pitches, but not blocked
  pitched,  ///< so that it `fits` the layout
  dense,    ///< so that it `is_dense` in the layout
  planar,   ///< dense and planar, whatever the layout
};

/// The refusal of a kernel that is for another operator. A `std::string` would put an initializer
/// into the objects of every instruction set, to run on processors that lack it.
inline constexpr const char* kOtherOperator = "";

/// One entry of a device's kernel list: all that the selector and the planner need. The device
/// adds how to run it.
class Kernel {
 public:
  /// `layouts` holds the preferred one first. Any but planar is asked only of an image output.
  Kernel(std::string name, std::vector<Layout> layouts)
      : name_(std::move(name)), layouts_(std::move(layouts)) {}
  virtual ~Kernel() = default;

  const std::string& name() const { return name_; }
  const std::vector<Layout>& layouts() const { return layouts_; }

  /// Why the kernel cannot run the request, or nothing if it can.
  virtual std::optional<std::string> refusal(const Request& request) const = 0;
  /// Estimated cycles on one thread.
  virtual double cost(const Request& request) const = 0;
  virtual Access reads(const Request& request, int input) const = 0;
  /// `pitched` or `dense`.
  virtual Access writes(const Request& /*request*/) const { return Access::pitched; }
  /// Whether the output may take the place of an input that has the same descriptor.
  virtual bool may_overwrite(const Request& /*request*/, int /*input*/) const { return false; }
  /// Whether the device may fuse it with the call that makes its input 0.
  virtual bool can_continue_chain() const { return false; }
  /// Whether it computes float layers in bfloat16.
  virtual bool lowers_precision() const { return false; }

 private:
  std::string name_;
  std::vector<Layout> layouts_;
};

}  // namespace dwell
