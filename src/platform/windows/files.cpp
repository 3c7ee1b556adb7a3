#include "platform/files.h"

#include <windows.h>

#include <algorithm>
#include <memory>
#include <random>
#include <string>

#include "base/errors.h"
#include "platform/open_file.h"
#include "platform/process.h"
#include "platform/windows/text.h"

namespace dwell {
namespace {

namespace fs = std::filesystem;

/// One call reads or writes less than 4 GiB.
constexpr size_t kLongestTransfer = 1 << 30;

struct CloseFile {
  void operator()(HANDLE file) const { CloseHandle(file); }
};
using FileHandle = std::unique_ptr<void, CloseFile>;

/// Null on failure. As on Linux, it opens a folder too, and others may write, rename or delete.
FileHandle open_handle(const fs::path& path, DWORD access, DWORD disposition = OPEN_EXISTING) {
  constexpr DWORD kSharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
  const HANDLE file = CreateFileW(path.c_str(), access, kSharing, nullptr, disposition,
                                  FILE_FLAG_BACKUP_SEMANTICS, nullptr);
  return FileHandle(file != INVALID_HANDLE_VALUE ? file : nullptr);
}

/// Takes off the \\?\ that Windows puts before a real path, behind which a / is no separator.
std::wstring in_usual_form(const std::wstring& name) {
  constexpr std::wstring_view kShare = LR"(\\?\UNC\)";
  constexpr std::wstring_view kDrive = LR"(\\?\)";
  if (name.starts_with(kShare)) return LR"(\\)" + name.substr(kShare.size());
  return name.starts_with(kDrive) ? name.substr(kDrive.size()) : name;
}

std::error_code write_all(HANDLE file, std::string_view contents) {
  for (DWORD written = 0; !contents.empty(); contents.remove_prefix(written)) {
    const DWORD size = std::min(contents.size(), kLongestTransfer);
    if (!WriteFile(file, contents.data(), size, &written, nullptr)) return last_windows_error();
  }
  return {};
}

}  // namespace

fs::path utf8_path(std::string_view name) { return to_utf16(name); }

fs::path real_path(const fs::path& path, std::error_code& error) {
  const FileHandle file = open_handle(path, 0);
  std::wstring name(file ? GetFinalPathNameByHandleW(file.get(), nullptr, 0, 0) : 0, L'\0');
  const DWORD length =
      name.empty() ? 0 : GetFinalPathNameByHandleW(file.get(), name.data(), name.size() + 1, 0);
  error = length == 0 ? last_windows_error() : std::error_code();
  name.resize(length);
  return in_usual_form(name);
}

fs::path cache_folder() { return utf8_path(environment("LOCALAPPDATA")); }

std::error_code replace_file(const fs::path& path, std::string_view contents) {
  const fs::path draft =
      path.parent_path() / (".dwell-" + std::to_string(std::random_device()()) + ".tmp");
  FileHandle file = open_handle(draft, GENERIC_WRITE, CREATE_NEW);
  if (!file) return last_windows_error();
  std::error_code error = write_all(file.get(), contents);
  file.reset();
  if (!error && !MoveFileExW(draft.c_str(), path.c_str(), MOVEFILE_REPLACE_EXISTING))
    error = last_windows_error();
  if (error) DeleteFileW(draft.c_str());
  return error;
}

void touch_file(const fs::path& path) {
  FILETIME now = {};
  GetSystemTimeAsFileTime(&now);
  if (const FileHandle file = open_handle(path, FILE_WRITE_ATTRIBUTES))
    SetFileTime(file.get(), nullptr, &now, &now);
}

OpenFile::OpenFile(const fs::path& path) {
  FileHandle file = open_handle(path, GENERIC_READ);
  if (!file) fail("cannot open the file: ", last_windows_error().message());
  BY_HANDLE_FILE_INFORMATION facts = {};
  require(
      GetFileType(file.get()) == FILE_TYPE_DISK && GetFileInformationByHandle(file.get(), &facts),
      "this is not a regular file");
  require((facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) == 0,
          "this is a folder, not a model file");
  size_ = (int64_t{facts.nFileSizeHigh} << 32) | facts.nFileSizeLow;
  handle_ = file.release();
  ++count_;
}

OpenFile::~OpenFile() {
  CloseHandle(handle_);
  --count_;
}

bool OpenFile::read(std::span<std::byte> bytes) const {
  for (size_t done = 0; done < bytes.size();) {
    OVERLAPPED place = {};
    place.Offset = static_cast<DWORD>(done);
    place.OffsetHigh = static_cast<DWORD>(done >> 32);
    const DWORD size = std::min(bytes.size() - done, kLongestTransfer);
    DWORD got = 0;
    if (!ReadFile(handle_, bytes.data() + done, size, &got, &place) || got == 0) return false;
    done += got;
  }
  return true;
}

}  // namespace dwell
