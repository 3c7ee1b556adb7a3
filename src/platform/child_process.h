#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>

namespace dwell {

/// Calls `task` in a fork of this process, which so stays as it is. Gives nothing if there can be
/// no child, as on Windows, or if the task throws, crashes, outlasts `limit` or returns over a
/// megabyte.
std::optional<std::string> call_in_child(const std::function<std::string()>& task,
                                         std::chrono::seconds limit);

}  // namespace dwell
