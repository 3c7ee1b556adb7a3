// A kernel's source is a few templates from cl/, behind the constants and generated functions that
// specialise them. Only numbers and Dwell's own names ever enter it. Writing it needs no driver.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/errors.h"
#include "gpu/code/context.h"

namespace dwell::gpu {

/// The size of a work-group that has no reason for another.
inline constexpr int kUsualThreads = 128;

using Words = std::vector<uint32_t>;

/// Constant data for the device, made only if it is not there yet.
struct Table {
  /// Equal for equal contents. Empty if the table is not worth sharing between plans.
  std::string key;
  std::function<Words()> make;
};

/// Points to a table, or else into one of the plan's buffers, to a step's scratch memory or to the
/// byte in which it marks a fault.
struct Pointer {
  static constexpr int kScratch = -1;
  static constexpr int kFault = -2;

  int buffer = kScratch;
  int64_t offset = 0;
  Table table;
};

struct Work;

/// A launch, before there is memory for it.
struct Dispatch {
  std::string text;
  int64_t groups = 0;
  int threads = 0;
  int local_bytes = 0;
  int64_t scratch_bytes = 0;
  std::vector<Pointer> pointers;
  std::vector<int32_t> sizes;
  /// What is wrong with the inputs if it marks a fault. Empty if it never does.
  std::string fault;
  /// What its tiling was chosen by, if it has one.
  std::shared_ptr<const Work> work;
};

class Source {
 public:
  explicit Source(const CodegenContext& context) : context_(context) {}

  const CodegenContext& context() const { return context_; }

  template <class Value>
  void define(const std::string& name, const Value& value) {
    definitions_ += text("#define ", name, " ", value, "\n");
  }
  /// Defines a number that is passed at launch.
  void argument(const std::string& name, int64_t value);
  /// Defines a number that depends on the size of an image: a constant, unless that size is free.
  void size(const std::string& name, int64_t value);
  /// The same for a pitch, and returns how to write it. 0 and 1 are always constants.
  std::string pitch(const std::string& name, int64_t value);
  /// These add a member to `Args`.
  void pointer(const std::string& name, Pointer pointer);
  void table(const std::string& name, Table table) { pointer(name, {.table = std::move(table)}); }
  /// Adds a table that is read at random, and returns how to write its bytes.
  std::string small_table(const std::string& name, Table table, int64_t bytes);
  /// Later small tables go to local memory. The kernel must `COPY_TABLES`, and then meet a barrier.
  void copy_small_tables() { copies_tables_ = true; }
  /// Adds the pointer "fault". A run in which the kernel sets it throws `InputError`.
  void may_fault(std::string message);

  template <class... Parts>
  void write(const Parts&... parts) {
    body_ += text(parts...);
  }
  void include(std::string_view name);

  /// `resident` groups should fit on a unit at once. The last of `local_bytes` hold copied tables.
  Dispatch finish(int64_t groups, int threads, int64_t local_bytes = 0, int resident = 1);

 private:
  const CodegenContext& context_;
  std::string definitions_;
  std::string body_;
  std::vector<std::string> pointer_names_;
  bool copies_tables_ = false;
  /// The name and the bytes of each table that is copied.
  std::vector<std::pair<std::string, int64_t>> copied_tables_;
  Dispatch dispatch_;
};

/// These give an expression with exactly this value.
std::string literal(float number);
std::string whole_literal(int64_t number);

/// One program, in which the kernel of each text is called `kernel_name` of its index.
std::string join_kernels(std::span<const std::string> texts, const Facts& facts);
/// No name starts with another, as Oclgrind would give that kernel the local memory of both.
inline std::string kernel_name(size_t index) { return text("entry_", index, "_"); }

}  // namespace dwell::gpu
