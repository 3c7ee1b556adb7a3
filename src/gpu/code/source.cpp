#include "gpu/code/source.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <map>
#include <set>

#include "base/never_destroyed.h"

namespace dwell::gpu {
namespace {

std::string_view template_text(std::string_view name) {
  const auto& templates = never_destroyed([] {
    return std::map<std::string_view, std::string_view>{
#include "templates.inc"
    };
  });
  return templates.at(name);
}

/// The names that a kernel's text declares at file scope.
struct Names {
  std::set<std::string> macros;
  std::set<std::string> others = {"entry"};

  explicit Names(const std::string& source) {
    std::istringstream lines(source);
    lines.exceptions(std::ios::badbit);
    for (std::string line; std::getline(lines, line);) {
      // The word that follows the first `skipped` spaces.
      const auto word = [&](int skipped) {
        size_t begin = 0;
        for (; skipped > 0; --skipped) begin = line.find(' ', begin) + 1;
        return line.substr(begin, line.find_first_of(" (;", begin) - begin);
      };
      if (line.starts_with("#define ")) macros.insert(word(1));
      if (line.starts_with("} ")) others.insert(word(1));
      if (line.starts_with("INLINE ")) {
        const std::string head = line.substr(0, line.find('('));
        others.insert(head.substr(head.rfind(' ') + 1));
      }
    }
  }
};

}  // namespace

void Source::argument(const std::string& name, int64_t value) {
  require<DeviceError>(value <= std::numeric_limits<int32_t>::max(),
                       "a tensor is too large for the GPU's 32-bit indices");
  define(name, text("a.size", dispatch_.sizes.size()));
  dispatch_.sizes.push_back(static_cast<int32_t>(value));
}

void Source::size(const std::string& name, int64_t value) {
  if (context_.plan.has_free_sizes) {
    argument(name, value);
  } else {
    define(name, text("(", value, ")"));
  }
}

std::string Source::pitch(const std::string& name, int64_t value) {
  if (value == 0 || value == 1) return text(value);
  size(name, value);
  return name;
}

void Source::may_fault(std::string message) {
  if (dispatch_.fault.empty()) pointer("fault", {Pointer::kFault});
  dispatch_.fault = std::move(message);
}

void Source::pointer(const std::string& name, Pointer pointer) {
  pointer_names_.push_back(name);
  dispatch_.pointers.push_back(std::move(pointer));
}

std::string Source::small_table(const std::string& name, Table table, int64_t bytes) {
  this->table(name, std::move(table));
  if (!copies_tables_) return "a." + name;
  copied_tables_.emplace_back(name, bytes);
  return text("a.", name, "_copy");
}

void Source::include(std::string_view name) { body_ += template_text(name); }

Dispatch Source::finish(int64_t groups, int threads, int64_t local_bytes, int resident) {
  std::string members;
  std::string parameters;
  std::string values;
  for (const std::string& name : pointer_names_) {
    members += text("  GLOBAL uchar* ", name, ";\n");
    parameters += text(", GLOBAL uchar* ", name, "_base, long ", name, "_offset");
    values += text(", ", name, "_base + ", name, "_offset");
  }
  for (size_t index = 0; index < dispatch_.sizes.size(); ++index) {
    members += text("  int size", index, ";\n");
    parameters += text(", int size", index);
    values += text(", size", index);
  }
  std::string copies;
  for (int64_t place = local_bytes; const auto& [name, bytes] : copied_tables_) {
    members += text("  LOCAL uchar* ", name, "_copy;\n");
    values += text(", (LOCAL uchar*)local_memory + ", place -= bytes);
    copies += text("copy_table(a.", name, ", ", bytes, ", LOCAL_ID, THREADS, a.", name, "_copy); ");
  }
  define("COPY_TABLES", copies);
  define("PARAMETERS", parameters.substr(2));
  define("ARGUMENTS", "{" + values.substr(2) + "}");
  define("THREADS", threads);
  define("RESIDENT", resident);
  define("LOCAL_BYTES", round_up(local_bytes, 16));
  dispatch_.text = text(definitions_, "typedef struct {\n", members, "} Args;\n", body_);
  dispatch_.groups = groups;
  dispatch_.threads = threads;
  dispatch_.local_bytes = static_cast<int>(local_bytes);
  return std::move(dispatch_);
}

std::string literal(float number) {
  return text("as_float(", std::bit_cast<uint32_t>(number), "u)");
}

std::string whole_literal(int64_t number) {
  return text("(long)", static_cast<uint64_t>(number), "ul");
}

std::string join_kernels(std::span<const std::string> texts, const Facts& facts) {
  std::string program = text("#define PTX ", facts.ptx, "\n#define IS_CPU ", facts.is_cpu,
                             "\n#define HAS_PAIRS ", facts.has_pairs(), "\n");
  for (const auto& [name, is_used] : kExtensions) {
    program += text("#define USES_", name, " ", facts.extensions.*is_used, "\n");
  }
  program += text(template_text("extensions"), template_text("prelude"), template_text("memory"));
  if (facts.extensions.fp16) program += template_text("halves");
  program += template_text("integers");
  // OpenCL C has no namespaces, so the preprocessor keeps each kernel's names apart.
  for (size_t index = 0; index < texts.size(); ++index) {
    const Names names(texts[index]);
    for (const std::string& name : names.others) {
      program += text("#define ", name, " ", name, "_", index, "_\n");
    }
    program += texts[index];
    for (const std::string& name : names.others) program += "#undef " + name + "\n";
    for (const std::string& name : names.macros) program += "#undef " + name + "\n";
  }
  return program;
}

}  // namespace dwell::gpu
