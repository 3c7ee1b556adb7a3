#include "gpu/drivers/nvrtc.h"

#include <algorithm>
#include <array>
#include <vector>

#include "platform/shared_library.h"

namespace dwell::gpu {
namespace {

/// Major versions, the preferred one first.
constexpr std::array kReleases = {13, 12};

struct CudaVersion {
  int major = 0;
  int minor = 0;

  static CudaVersion of_driver(int number) { return {number / 1000, number % 1000 / 10}; }
  auto operator<=>(const CudaVersion&) const = default;
  std::string name() const { return text(major, ".", minor); }
};

std::string nvrtc_file(int major) {
  return kIsWindows ? text("nvrtc64_", major, "0_0.dll") : text("libnvrtc.so.", major);
}

}  // namespace

struct Nvrtc::Api {
  explicit Api(int major) : library(text("NVRTC ", major).c_str(), nvrtc_file(major).c_str()) {
    check(nvrtcVersion(&version.major, &version.minor));
  }

  void check(int status) const {
    require<DeviceError>(status == 0, "NVRTC failed: ", nvrtcGetErrorString(status));
  }

  /// In ascending order.
  std::vector<int> architectures() const {
    int count = 0;
    check(nvrtcGetNumSupportedArchs(&count));
    std::vector<int> known(count);
    check(nvrtcGetSupportedArchs(known.data()));
    return known;
  }

  std::string fetch(void* program, int (*get_size)(void*, size_t*),
                    int (*get)(void*, char*)) const {
    size_t size = 0;
    check(get_size(program, &size));
    std::string bytes(size, '\0');
    check(get(program, bytes.data()));
    return bytes;
  }

  Library library;
  CudaVersion version;
  DWELL_IMPORT(nvrtcVersion, int(int*, int*));
  DWELL_IMPORT(nvrtcGetErrorString, const char*(int));
  DWELL_IMPORT(nvrtcGetNumSupportedArchs, int(int*));
  DWELL_IMPORT(nvrtcGetSupportedArchs, int(int*));
  DWELL_IMPORT(nvrtcCreateProgram, int(void**, const char*, const char*, int, void*, void*));
  DWELL_IMPORT(nvrtcDestroyProgram, int(void**));
  DWELL_IMPORT(nvrtcCompileProgram, int(void*, int, const char* const*));
  DWELL_IMPORT(nvrtcGetProgramLogSize, int(void*, size_t*));
  DWELL_IMPORT(nvrtcGetProgramLog, int(void*, char*));
  DWELL_IMPORT(nvrtcGetCUBINSize, int(void*, size_t*));
  DWELL_IMPORT(nvrtcGetCUBIN, int(void*, char*));
  DWELL_IMPORT(nvrtcGetPTXSize, int(void*, size_t*));
  DWELL_IMPORT(nvrtcGetPTX, int(void*, char*));
};

Nvrtc::Nvrtc(int capability, int driver_version) : capability_(capability) {
  std::string reasons;
  for (const int major : kReleases) {
    try {
      api_ = std::make_shared<const Api>(major);
      choose_architecture(driver_version);
      return;
    } catch (const DeviceError& error) {
      reasons += text(error.what(), "; ");
    }
  }
  fail<DeviceError>("no NVRTC suits this sm_", capability, " card and its driver for CUDA ",
                    CudaVersion::of_driver(driver_version).name(), ": ", reasons,
                    kIsWindows ? "put the folder of NVRTC 12 or 13 on PATH"
                               : "dwell-nn[cuda] provides NVRTC 12 and 13");
}

void Nvrtc::choose_architecture(int driver_version) {
  const std::string name = "NVRTC " + api_->version.name();
  const std::vector<int> known = api_->architectures();
  const auto newer = std::ranges::upper_bound(known, capability_);
  require<DeviceError>(newer != known.begin(), name, " knows no card below sm_", known.at(0));
  architecture_ = *std::prev(newer);
  // A driver loads machine code from any minor version of its CUDA, but no PTX from a later one.
  const CudaVersion needed = {api_->version.major, emits_ptx() ? api_->version.minor : 0};
  require<DeviceError>(CudaVersion::of_driver(driver_version) >= needed, name,
                       " needs a driver for CUDA ", needed.name());
}

std::string Nvrtc::target() const {
  return text(emits_ptx() ? "compute_" : "sm_", architecture_, has_warpgroups() ? "a" : "");
}

std::string Nvrtc::description() const {
  return text("NVRTC ", api_->version.name(), " for ", target());
}

std::string Nvrtc::compile(const std::string& source) const {
  const Api& nvrtc = *api_;
  void* program = nullptr;
  nvrtc.check(nvrtc.nvrtcCreateProgram(&program, source.c_str(), "dwell.cu", 0, nullptr, nullptr));
  const std::shared_ptr<void> owner(program, [&](void* done) { nvrtc.nvrtcDestroyProgram(&done); });
  const std::string architecture = "--gpu-architecture=" + target();
  const std::array options = {architecture.c_str(), "--disable-warnings"};
  if (nvrtc.nvrtcCompileProgram(program, options.size(), options.data()) != 0) {
    fail<DeviceError>(
        "a kernel failed to build: ",
        nvrtc.fetch(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog).c_str());
  }
  return emits_ptx() ? nvrtc.fetch(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX)
                     : nvrtc.fetch(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN);
}

}  // namespace dwell::gpu
