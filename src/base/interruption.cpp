#include "base/interruption.h"

#include <utility>

namespace dwell {
namespace {

constinit thread_local const std::function<void()>* current_check = nullptr;

}  // namespace

Interruption::Interruption(const std::function<void()>& check)
    : outer_(std::exchange(current_check, &check)) {}

Interruption::~Interruption() { current_check = outer_; }

void Interruption::poll() {
  if (current_check != nullptr) (*current_check)();
}

}  // namespace dwell
