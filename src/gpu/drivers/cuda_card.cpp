#include "gpu/drivers/cuda_card.h"

#include <algorithm>
#include <array>

#include "gpu/drivers/cuda_context.h"

namespace dwell::gpu::cuda {
namespace {

constexpr int kFirstWithMatrices = 80;

int device_at(int index) {
  const int count = count_cards();
  require<DeviceError>(index < count, "CUDA has ", count, count == 1 ? " device" : " devices");
  int device = 0;
  check(api().cuDeviceGet(&device, index), "open the device");
  return device;
}

int driver_version() {
  int version = 0;
  check(api().cuDriverGetVersion(&version), "tell its version");
  return version;
}

}  // namespace

bool is_started() {
  auto* const get_count = Library::find_if_loaded<int(int*)>(kDriverFile, "cuDeviceGetCount");
  int count = 0;
  return get_count != nullptr && get_count(&count) == 0;
}

int count_cards() {
  check(api().cuInit(0), "start");
  int count = 0;
  check(api().cuDeviceGetCount(&count), "count devices");
  return count;
}

Card::Card(int index)
    : device_(device_at(index)),
      driver_version_(driver_version()),
      compiler_(10 * ask(Attribute::capability_major) + ask(Attribute::capability_minor),
                driver_version_) {}

std::string Card::name() const {
  std::array<char, 256> name = {};
  check(api().cuDeviceGetName(name.data(), name.size() - 1, device_), "name the device");
  return name.data();
}

std::string Card::identity() const {
  return text(name(), ", CUDA ", driver_version_, ", ", compiler_.description());
}

Facts Card::facts() const {
  const int architecture = compiler_.architecture();
  return {.units = ask(Attribute::multiprocessors),
          .max_threads = ask(Attribute::max_threads),
          // Only cards from sm_70 grant more on request.
          .local_bytes = std::max(ask(Attribute::shared_bytes_per_block),
                                  ask(Attribute::shared_bytes_on_request)),
          .unit_local_bytes = ask(Attribute::shared_bytes_per_multiprocessor),
          .ptx = architecture >= kFirstWithMatrices ? architecture : 0,
          .has_warpgroups = compiler_.has_warpgroups()};
}

bool Card::is_shared() const { return ask(Attribute::compute_mode) == kComputeModeDefault; }

std::shared_ptr<void> Card::retain_context() const {
  void* context = nullptr;
  check(api().cuDevicePrimaryCtxRetain(&context, device_), "make a context");
  return {context, [device = device_](void*) { api().cuDevicePrimaryCtxRelease_v2(device); }};
}

int Card::ask(Attribute attribute) const {
  int value = 0;
  check(api().cuDeviceGetAttribute(&value, attribute, device_), "describe the device");
  return value;
}

}  // namespace dwell::gpu::cuda
