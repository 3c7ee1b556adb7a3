#pragma once

#include <sstream>
#include <string>

#include "base/printable.h"
#include "dwell/error.h"

namespace dwell {

/// Streams its arguments into one string.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  // Otherwise the text would just end where memory ran out.
  out.exceptions(std::ios::badbit);
  (out << ... << parts);
  return out.str();
}

/// The parts may be names from a model, and the message may end in a log or on a terminal.
template <class Kind = ModelError, class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  throw Kind(printable_message(text(parts...)));
}

template <class Kind = ModelError, class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) fail<Kind>(parts...);
}

/// Rethrows the `Error` being handled, of the same kind, as "context: message".
[[noreturn]] void rethrow_in(const std::string& context);

}  // namespace dwell
