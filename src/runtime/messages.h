// How the fronts show text that comes from a model.
#pragma once

#include <string>
#include <string_view>

#include "graph/printable.h"

namespace dwell {

/// Escapes all but the line breaks, and indents the lines after the first, so that a name cannot
/// pose as another message.
std::string printable_message(std::string_view message);

}  // namespace dwell
