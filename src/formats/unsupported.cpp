#include "formats/unsupported.h"

#include "base/errors.h"

namespace dwell {

void UnsupportedOperators::add(const std::string& type, const std::string& node_name) {
  Uses& uses = uses_[type];
  if (uses.count++ == 0) uses.first_node = node_name;
}

void UnsupportedOperators::throw_if_any() const {
  if (uses_.empty()) return;
  std::string list;
  for (const auto& [type, uses] : uses_) {
    list += text(list.empty() ? "" : "; ", type, " (", uses.count,
                 uses.count == 1 ? " node: '" : " nodes, such as '", uses.first_node, "')");
  }
  fail<UnsupportedError>("unsupported operator", uses_.size() == 1 ? ": " : "s: ", list);
}

}  // namespace dwell
