// Text goes between UTF-8 and UTF-16 by way of a path, which holds any string as it is.
#include <fcntl.h>
#include <io.h>
#include <windows.h>

#include <cerrno>
#include <fstream>
#include <new>

#include "inspect/files.h"
#include "system/system.h"

/// The C library's own parser of the command line, which no header declares.
extern "C" int __wgetmainargs(int* count, wchar_t*** arguments, wchar_t*** environment,
                              int expands_wildcards, int* new_mode);

namespace dwell::cli {
namespace {

void (*prepare_to_end)() = nullptr;

/// Windows calls it on a new thread, and then its own handler, which ends the process.
BOOL handle_interrupt(DWORD /*kind*/) {
  prepare_to_end();
  return FALSE;
}

HANDLE handle_of(std::FILE* stream) {
  return reinterpret_cast<HANDLE>(_get_osfhandle(_fileno(stream)));
}

/// Nothing unless `stream` is a console. `_isatty` would take NUL for one too.
std::optional<DWORD> console_mode(std::FILE* stream) {
  DWORD mode = 0;
  return GetConsoleMode(handle_of(stream), &mode) ? std::optional(mode) : std::nullopt;
}

bool has_attribute(const std::filesystem::path& path, DWORD attribute) {
  const DWORD attributes = GetFileAttributesW(path.c_str());
  return attributes != INVALID_FILE_ATTRIBUTES && (attributes & attribute) != 0;
}

}  // namespace

// `main`'s arguments have lost what the code page lacks.
std::vector<std::string> start_program(int /*argc*/, char** /*argv*/) {
  for (std::FILE* stream : {stdin, stdout, stderr}) _setmode(_fileno(stream), _O_BINARY);
  int count = 0;
  wchar_t** wide = nullptr;
  wchar_t** variables = nullptr;
  int new_mode = 0;
  if (__wgetmainargs(&count, &wide, &variables, 1, &new_mode) < 0) throw std::bad_alloc();
  std::vector<std::string> arguments;
  for (int index = 1; index < count; ++index)
    arguments.push_back(std::filesystem::path(wide[index]).string());
  return arguments;
}

void on_interrupt(void (*prepare)()) {
  prepare_to_end = prepare;
  SetConsoleCtrlHandler(handle_interrupt, TRUE);
}

bool is_terminal(std::FILE* stream) {
  const std::optional<DWORD> mode = console_mode(stream);
  return mode && (stream == stdin ||
                  SetConsoleMode(handle_of(stream), *mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING));
}

std::optional<size_t> terminal_columns() {
  CONSOLE_SCREEN_BUFFER_INFO screen = {};
  if (!GetConsoleScreenBufferInfo(handle_of(stdout), &screen)) return std::nullopt;
  return screen.srWindow.Right - screen.srWindow.Left + 1;
}

// A console would show bytes in its code page, and a change of that would outlast the program.
bool write_text(std::FILE* stream, std::string_view text) {
  if (!console_mode(stream)) {
    return std::fwrite(text.data(), 1, text.size(), stream) == text.size() &&
           std::fflush(stream) == 0;
  }
  const std::wstring wide = utf8_path(text);
  DWORD written = 0;
  if (WriteConsoleW(handle_of(stream), wide.data(), wide.size(), &written, nullptr)) return true;
  errno = EIO;
  return false;
}

std::FILE* open_stream(const std::filesystem::path& path, const char* mode) {
  return _wfopen(path.c_str(), utf8_path(mode).c_str());
}

// No name leads to a pipe that the process holds.
std::string peek(const std::filesystem::path& path, size_t size) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return {};
  std::string start(size, '\0');
  start.resize(std::ifstream(path, std::ios::binary).read(start.data(), size).gcount());
  return start;
}

bool is_link(const std::filesystem::path& path) {
  return has_attribute(path, FILE_ATTRIBUTE_REPARSE_POINT);
}

bool is_hidden(const std::filesystem::path& path) {
  return path.filename().native().starts_with(L'.') || has_attribute(path, FILE_ATTRIBUTE_HIDDEN);
}

std::string comparable_name(const std::string& name) {
  std::wstring wide = utf8_path(name);
  LCMapStringW(LOCALE_INVARIANT, LCMAP_UPPERCASE, wide.data(), wide.size(), wide.data(),
               wide.size());
  return std::filesystem::path(wide).string();
}

// There is no such package for Windows, where the library looks beside the command and on PATH.
void load_packaged_nvrtc() {}

}  // namespace dwell::cli
