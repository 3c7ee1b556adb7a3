// What the program asks of the system beyond the library's needs. posix.cpp and windows.cpp each
// define all of it. Text is UTF-8.
#pragma once

#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dwell::cli {

/// Makes the standard streams carry bytes as they are, and returns the arguments after the
/// program's name. It expands * and ? where the shell does not.
std::vector<std::string> start_program(int argc, char** argv);

/// On Ctrl-C or a request to end, another thread calls `prepare`, and the process then ends as it
/// would have. Call it before any other thread starts.
void on_interrupt(void (*prepare)());

/// Whether `stream` is a terminal. One that is written to then takes ANSI escapes.
bool is_terminal(std::FILE* stream);
/// Those of standard output, if it is a terminal that tells.
std::optional<size_t> terminal_columns();
/// Writes and flushes. On failure it sets `errno`.
bool write_text(std::FILE* stream, std::string_view text);

/// As `std::fopen`.
std::FILE* open_stream(const std::filesystem::path& path, const char* mode);
/// At most `size` bytes from the start of a file, or of a pipe that the process holds. They stay
/// there. A pipe may hold only a few so far.
std::string peek(const std::filesystem::path& path, size_t size);

/// A symbolic link, or a junction.
bool is_link(const std::filesystem::path& path);
bool is_hidden(const std::filesystem::path& path);
/// Equal for two names that the system takes for one.
std::string comparable_name(const std::string& name);

/// Makes the NVRTCs of `dwell-nn[cuda]` known to the process, if they lie beside the command.
void load_packaged_nvrtc();

}  // namespace dwell::cli
