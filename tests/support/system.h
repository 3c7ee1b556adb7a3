// What tests ask of the system. posix.cpp and windows.cpp each define all of it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

namespace dwell::test {

/// An empty value removes the variable.
void set_environment(const char* name, const std::string& value);

/// Keeps the calling thread on one CPU, and says whether it could.
bool pin_this_thread();

/// `size` bytes that end at a protected page. Another lies before their first page.
std::shared_ptr<std::byte> map_guarded(int64_t size);

}  // namespace dwell::test
