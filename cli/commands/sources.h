#pragma once

#include <exception>
#include <filesystem>
#include <string>
#include <vector>

namespace dwell::cli {

/// A file to read, or an argument that yields none.
struct Source {
  std::filesystem::path path;
  std::string error;
  /// Whether it was found in a folder, and not named.
  bool is_listed = false;
};

/// Each argument's photos and arrays, in order. What a folder holds besides gets a note.
std::vector<Source> list_sources(const std::vector<std::string>& arguments, bool is_recursive,
                                 const std::vector<std::filesystem::path>& skipped_folders = {});

/// Does the work unless there is an error already, and keeps the cause if it fails.
template <class Work>
void attempt(std::string& error, const Work& work) {
  try {
    if (error.empty()) work();
  } catch (const std::exception& failure) {
    error = failure.what();
  }
}

}  // namespace dwell::cli
