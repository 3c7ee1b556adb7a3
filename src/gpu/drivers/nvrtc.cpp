#include "gpu/drivers/nvrtc.h"

#include <array>
#include <memory>

#include "platform/shared_library.h"

namespace dwell::gpu {
namespace {

struct Nvrtc {
  Library library{"NVRTC, which the CUDA toolkit and dwell-nn[cuda] provide",
                  {"libnvrtc.so.13", "libnvrtc.so.12"}};
  DWELL_IMPORT(nvrtcVersion, int(int*, int*));
  DWELL_IMPORT(nvrtcGetErrorString, const char*(int));
  DWELL_IMPORT(nvrtcCreateProgram, int(void**, const char*, const char*, int, void*, void*));
  DWELL_IMPORT(nvrtcDestroyProgram, int(void**));
  DWELL_IMPORT(nvrtcCompileProgram, int(void*, int, const char* const*));
  DWELL_IMPORT(nvrtcGetProgramLogSize, int(void*, size_t*));
  DWELL_IMPORT(nvrtcGetProgramLog, int(void*, char*));
  DWELL_IMPORT(nvrtcGetCUBINSize, int(void*, size_t*));
  DWELL_IMPORT(nvrtcGetCUBIN, int(void*, char*));
};

const Nvrtc& api() {
  static const Nvrtc nvrtc;
  return nvrtc;
}

void check(int status) {
  require<DeviceError>(status == 0, "NVRTC failed: ", api().nvrtcGetErrorString(status));
}

std::string fetch(void* program, int (*get_size)(void*, size_t*), int (*get)(void*, char*)) {
  size_t size = 0;
  check(get_size(program, &size));
  std::string bytes(size, '\0');
  check(get(program, bytes.data()));
  return bytes;
}

}  // namespace

std::string nvrtc_version() {
  int major = 0;
  int minor = 0;
  check(api().nvrtcVersion(&major, &minor));
  return text(major, ".", minor);
}

std::string compile_with_nvrtc(const std::string& source, int capability) {
  void* program = nullptr;
  check(api().nvrtcCreateProgram(&program, source.c_str(), "dwell.cu", 0, nullptr, nullptr));
  const std::shared_ptr<void> owner(program, [](void* done) { api().nvrtcDestroyProgram(&done); });
  const std::string architecture = text("--gpu-architecture=sm_", capability);
  const std::array options = {architecture.c_str(), "--disable-warnings"};
  if (api().nvrtcCompileProgram(program, options.size(), options.data()) != 0) {
    fail<DeviceError>(
        "a kernel failed to build: ",
        fetch(program, api().nvrtcGetProgramLogSize, api().nvrtcGetProgramLog).c_str());
  }
  return fetch(program, api().nvrtcGetCUBINSize, api().nvrtcGetCUBIN);
}

}  // namespace dwell::gpu
