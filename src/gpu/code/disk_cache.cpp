#include "gpu/code/disk_cache.h"

#include <algorithm>
#include <fstream>
#include <thread>
#include <vector>

#include "base/errors.h"
#include "platform/files.h"
#include "platform/process.h"

namespace dwell::gpu {
namespace {

constexpr std::string_view kExtension = ".kernels";

std::string hash_of(std::string_view bytes) {
  return text(std::hex, std::hash<std::string_view>()(bytes));
}

std::filesystem::path default_folder() {
  if (const std::string chosen = environment("DWELL_CACHE_DIR"); !chosen.empty())
    return utf8_path(chosen);
  const std::filesystem::path caches = cache_folder();
  return caches.empty() ? caches : caches / "dwell";
}

/// HASH.kernels, or the draft HASH.kernels.PROCESS.THREAD, which a killed process leaves behind.
bool is_own_file(std::string_view name) {
  const auto skip_run = [&](std::string_view digits) {
    const size_t length = std::min(name.find_first_not_of(digits), name.size());
    name.remove_prefix(length);
    return length > 0;
  };
  const auto skip = [&](std::string_view prefix) {
    if (!name.starts_with(prefix)) return false;
    name.remove_prefix(prefix.size());
    return true;
  };
  const auto skip_number = [&] { return skip(".") && skip_run("0123456789"); };
  if (!skip_run("0123456789abcdef") || !skip(kExtension)) return false;
  if (name.empty()) return true;
  const bool has_process = skip_number();
  return has_process && skip_number() && name.empty();
}

struct CachedFile {
  std::filesystem::file_time_type last_used;
  uintmax_t bytes = 0;
  std::filesystem::path path;
};

/// Another process may remove any of them meanwhile.
std::vector<CachedFile> own_files(const std::filesystem::path& folder) {
  std::vector<CachedFile> files;
  std::error_code stopped;
  for (std::filesystem::directory_iterator entry(folder, stopped), end; !stopped && entry != end;
       entry.increment(stopped)) {
    std::error_code gone;
    if (!is_own_file(entry->path().filename().string()) || entry->is_symlink(gone)) continue;
    const auto last_used = entry->last_write_time(gone);
    const uintmax_t bytes = entry->file_size(gone);
    if (!gone) files.push_back({last_used, bytes, entry->path()});
  }
  return files;
}

}  // namespace

DiskCache::DiskCache() : DiskCache(default_folder()) {}

std::filesystem::path DiskCache::path_for(const std::string& key) const {
  return folder_ / (text(hash_of(key), kExtension));
}

std::optional<std::string> DiskCache::find(const std::string& key) const {
  if (folder_.empty()) return std::nullopt;
  const std::filesystem::path path = path_for(key);
  std::ifstream file(path, std::ios::binary);
  std::string checksum;
  std::getline(file, checksum);
  const std::string contents = text(file.rdbuf());
  if (checksum != hash_of(contents) || !contents.starts_with(key + '\0')) return std::nullopt;
  // Many file systems keep no time of access.
  touch_file(path);
  return contents.substr(key.size() + 1);
}

void DiskCache::store(const std::string& key, const std::string& value) const {
  if (folder_.empty()) return;
  std::error_code ignored;
  std::filesystem::create_directories(folder_, ignored);
  const std::filesystem::path path = path_for(key);
  std::filesystem::path draft = path;
  draft += text(".", process_id(), ".", std::this_thread::get_id());
  const std::string contents = key + '\0' + value;
  std::ofstream file(draft, std::ios::binary);
  file << hash_of(contents) << '\n' << contents;
  file.close();
  if (file) std::filesystem::rename(draft, path, ignored);
  std::filesystem::remove(draft, ignored);
  trim();
}

// It needs no lock: a process that has a file open reads on, and one that comes later builds anew.
void DiskCache::trim() const {
  std::vector<CachedFile> files = own_files(folder_);
  std::ranges::sort(files, std::greater(), &CachedFile::last_used);
  uintmax_t total = 0;
  for (const CachedFile& file : files) {
    total += file.bytes;
    std::error_code ignored;
    if (total > most_bytes_) std::filesystem::remove(file.path, ignored);
  }
}

}  // namespace dwell::gpu
