#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <span>
#include <thread>

#include "system/system.h"

namespace dwell::cli {
namespace {

void end_on(sigset_t signals, void (*prepare)()) {
  int number = 0;
  sigwait(&signals, &number);
  prepare();
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  std::raise(number);
  // The first process of a container is not ended by a signal that it does not handle.
  std::_Exit(128 + number);
}

}  // namespace

std::vector<std::string> start_program(int argc, char** argv) {
  return {argv + std::min(argc, 1), argv + argc};
}

void on_interrupt(void (*prepare)()) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    // One that is ignored, as under nohup, stays so.
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&signals, number);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread(end_on, signals, prepare).detach();
}

bool is_terminal(std::FILE* stream) { return isatty(fileno(stream)) != 0; }

std::optional<size_t> terminal_columns() {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return std::nullopt;
  return size.ws_col;
}

bool write_text(std::FILE* stream, std::string_view text) {
  return std::fwrite(text.data(), 1, text.size(), stream) == text.size() &&
         std::fflush(stream) == 0;
}

std::FILE* open_stream(const std::filesystem::path& path, const char* mode) {
  return std::fopen(path.c_str(), mode);
}

std::string peek(const std::filesystem::path& path, size_t size) {
  // Closing a named pipe would end its writer, unless this process holds it anyway.
  const std::string& name = path.native();
  const bool is_held =
      name == "/dev/stdin" || name.starts_with("/dev/fd/") || name.starts_with("/proc/self/fd/");
  if (std::error_code ignored; !is_held && !std::filesystem::is_regular_file(path, ignored))
    return {};
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return {};
  std::string start(size, '\0');
  ssize_t count = pread(descriptor, start.data(), size, 0);
  if (std::array<int, 2> copy{}; count < 0 && pipe(copy.data()) == 0) {
    count = tee(descriptor, copy[1], size, 0);
    if (count > 0) count = read(copy[0], start.data(), count);
    for (const int end : copy) close(end);
  }
  close(descriptor);
  start.resize(std::max<ssize_t>(count, 0));
  return start;
}

bool is_link(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_symlink(path, ignored);
}

bool is_hidden(const std::filesystem::path& path) {
  return path.filename().native().starts_with('.');
}

std::string comparable_name(const std::string& name) { return name; }

// pip puts the program in PACKAGES/dwell/bin, and NVRTC where the system's loader does not look.
void load_packaged_nvrtc() {
  std::error_code ignored;
  // Escaped, as a folder's name may hold a wildcard.
  std::string pattern;
  for (const char character :
       std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path().string()) {
    if (character != '/') pattern += '\\';
    pattern += character;
  }
  pattern += "/../../nvidia/*/lib/libnvrtc{,-builtins}.so.1[23]*";
  glob_t found = {};
  glob(pattern.c_str(), GLOB_BRACE, nullptr, &found);
  // If one fails and no other will do, the device's error says so.
  for (const char* file : std::span(found.gl_pathv, found.gl_pathc)) dlopen(file, RTLD_LAZY);
  globfree(&found);
}

}  // namespace dwell::cli
