#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace dwell::cli {

/// Photos and arrays may be this large.
inline constexpr size_t kMostFileBytes = size_t{1} << 31;

/// The error gives the cause, and leaves naming the file to the caller.
std::string read_file(const std::filesystem::path& path, size_t most_bytes = kMostFileBytes);

/// Writes the whole file or, on failure, leaves the old one as it was. A link or a pipe of that
/// name is replaced too, so the bytes stay in the folder.
void replace_file(const std::filesystem::path& path, std::string_view bytes);
/// The same for a name that the user chose, which is followed wherever it leads.
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// The files that the program reads, for messages.
inline const std::string kInputKinds = "JPEG, PNG, WebP, BMP, TIFF or .npy";

struct Listing {
  /// Sorted by name.
  std::vector<std::string> files;
  size_t other_files = 0;
  size_t subfolders = 0;
};

/// The photos and arrays directly in a folder. Any other path stands for itself.
Listing list_inputs(const std::filesystem::path& path);

}  // namespace dwell::cli
