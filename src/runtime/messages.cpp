#include "runtime/messages.h"

#include <ranges>

namespace dwell {

std::string printable_message(std::string_view message) {
  std::string result;
  for (const char* margin = ""; const auto line : std::views::split(message, '\n')) {
    result.append(margin).append(printable({line.begin(), line.end()}));
    margin = "\n  ";
  }
  return result;
}

}  // namespace dwell
