#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "dwell/error.h"
#include "inspect/files.h"  // IWYU pragma: export

namespace dwell::cli {

/// Photos and arrays may be this large.
inline constexpr size_t kMostFileBytes = size_t{1} << 31;

/// The error gives the cause, and leaves naming the file to the caller.
std::string read_file(const std::filesystem::path& path, size_t most_bytes = kMostFileBytes);

/// Puts the file's name ahead of an `InputError` from `work`.
template <class Work>
auto naming(const std::filesystem::path& path, const Work& work) {
  try {
    return work();
  } catch (const InputError& error) {
    throw InputError(path.string() + ": " + error.what());
  }
}

std::string lower_case_suffix(const std::filesystem::path& path);

/// Writes the whole file or, on failure, leaves the old one as it was. A link or a pipe of that
/// name is replaced too, so the bytes stay in the folder.
void replace_file(const std::filesystem::path& path, std::string_view bytes);
/// The same for a name that the user chose, which is followed wherever it leads.
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// The files that the program reads, for messages.
inline const std::string kInputKinds = "JPEG, PNG, WebP, BMP, TIFF or .npy/.npz";

struct Listing {
  /// Sorted by name.
  std::vector<std::string> files;
  size_t other_files = 0;
  size_t subfolders = 0;
};

/// The photos and arrays in a folder, and on request in those of its subfolders that are not
/// hidden, links or to be skipped. Any other path stands for itself.
Listing list_inputs(const std::filesystem::path& path, bool is_recursive,
                    const std::vector<std::filesystem::path>& skipped_folders);

}  // namespace dwell::cli
