#include "gpu/code/disk_cache.h"

#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <thread>

#include "graph/errors.h"

namespace dwell::gpu {
namespace {

std::string hash_of(std::string_view bytes) {
  return text(std::hex, std::hash<std::string_view>()(bytes));
}

std::filesystem::path default_folder() {
  for (const auto& [variable, below] :
       {std::pair("DWELL_CACHE_DIR", ""), {"XDG_CACHE_HOME", "dwell"}, {"HOME", ".cache/dwell"}}) {
    const char* const value = std::getenv(variable);
    if (value != nullptr && *value != '\0') return std::filesystem::path(value) / below;
  }
  return {};
}

}  // namespace

DiskCache::DiskCache() : folder_(default_folder()) {}

std::filesystem::path DiskCache::path_for(const std::string& key) const {
  return folder_ / (hash_of(key) + ".kernels");
}

std::optional<std::string> DiskCache::find(const std::string& key) const {
  if (folder_.empty()) return std::nullopt;
  std::ifstream file(path_for(key), std::ios::binary);
  std::string checksum;
  std::getline(file, checksum);
  const std::string contents = text(file.rdbuf());
  if (checksum != hash_of(contents) || !contents.starts_with(key + '\0')) return std::nullopt;
  return contents.substr(key.size() + 1);
}

void DiskCache::store(const std::string& key, const std::string& value) const {
  if (folder_.empty()) return;
  std::error_code ignored;
  std::filesystem::create_directories(folder_, ignored);
  const std::filesystem::path path = path_for(key);
  const std::string draft = text(path.string(), ".", getpid(), ".", std::this_thread::get_id());
  const std::string contents = key + '\0' + value;
  std::ofstream file(draft, std::ios::binary);
  file << hash_of(contents) << '\n' << contents;
  file.close();
  if (file) std::filesystem::rename(draft, path, ignored);
  std::filesystem::remove(draft, ignored);
}

}  // namespace dwell::gpu
