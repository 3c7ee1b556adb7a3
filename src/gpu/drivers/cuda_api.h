// The part of CUDA's driver interface that Dwell calls. Handles and device addresses are void*.
// tests/cuda/header_check.cpp compares it with NVIDIA's header.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "platform/shared_library.h"

namespace dwell::gpu::cuda {

enum class Attribute : int {
  max_threads = 1,
  shared_bytes_per_block = 8,
  multiprocessors = 16,
  compute_mode = 20,
  capability_major = 75,
  capability_minor = 76,
  shared_bytes_per_multiprocessor = 81,
  shared_bytes_on_request = 97,
};

inline constexpr const char* kDriverFile = kIsWindows ? "nvcuda.dll" : "libcuda.so.1";
inline constexpr int kComputeModeDefault = 0;
inline constexpr int kFunctionDynamicSharedBytes = 8;
inline constexpr unsigned kStreamBlocking = 0;
inline constexpr int kNotCapturing = 0;
inline constexpr int kCaptureRelaxed = 2;
inline constexpr unsigned kEventWithoutTiming = 2;
inline constexpr int kPointerMemoryType = 2;
inline constexpr unsigned kPinnedMemory = 1;
inline constexpr unsigned kDeviceMemory = 2;

/// Lets a kernel start while the one before it still runs.
struct EarlyStart {
  int id = 6;
  alignas(8) std::array<int, 16> value = {1};
};

/// The same in a graph: a programmatic dependency, from the programmatic port.
struct EarlyStartEdge {
  uint8_t from_port = 1;
  uint8_t to_port = 0;
  uint8_t type = 1;
  std::array<uint8_t, 5> reserved = {};
};

struct KernelNode {
  void* function;
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  void** arguments;
  void** extra = nullptr;
  void* kernel = nullptr;
  void* context = nullptr;
};

struct LaunchConfig {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  void* stream;
  const EarlyStart* attributes;
  unsigned attribute_count;
};

struct Api {
  Library library{"NVIDIA driver", kDriverFile};
  DWELL_IMPORT(cuInit, int(unsigned));
  DWELL_IMPORT(cuGetErrorString, int(int, const char**));
  DWELL_IMPORT(cuDriverGetVersion, int(int*));
  DWELL_IMPORT(cuDeviceGetCount, int(int*));
  DWELL_IMPORT(cuDeviceGet, int(int*, int));
  DWELL_IMPORT(cuDeviceGetName, int(char*, int, int));
  DWELL_IMPORT(cuDeviceGetAttribute, int(int*, Attribute, int));
  DWELL_IMPORT(cuDevicePrimaryCtxRetain, int(void**, int));
  DWELL_IMPORT(cuDevicePrimaryCtxRelease_v2, int(int));
  DWELL_IMPORT(cuCtxPushCurrent_v2, int(void*));
  DWELL_IMPORT(cuCtxPopCurrent_v2, int(void**));
  DWELL_IMPORT(cuThreadExchangeStreamCaptureMode, int(int*));
  DWELL_IMPORT(cuMemAlloc_v2, int(void**, size_t));
  DWELL_IMPORT(cuMemFree_v2, int(void*));
  DWELL_IMPORT(cuMemAllocHost_v2, int(void**, size_t));
  DWELL_IMPORT(cuMemFreeHost, int(void*));
  DWELL_IMPORT(cuMemcpyAsync, int(void*, const void*, size_t, void*));
  DWELL_IMPORT(cuPointerGetAttributes, int(unsigned, const int*, void**, const void*));
  DWELL_IMPORT(cuEventCreate, int(void**, unsigned));
  DWELL_IMPORT(cuEventDestroy_v2, int(void*));
  DWELL_IMPORT(cuEventRecord, int(void*, void*));
  DWELL_IMPORT(cuEventSynchronize, int(void*));
  DWELL_IMPORT(cuModuleLoadData, int(void**, const void*));
  DWELL_IMPORT(cuModuleUnload, int(void*));
  DWELL_IMPORT(cuModuleGetFunction, int(void**, void*, const char*));
  DWELL_IMPORT(cuFuncSetAttribute, int(void*, int, int));
  DWELL_IMPORT(cuLaunchKernelEx, int(const LaunchConfig*, void*, void**, void**));
  DWELL_IMPORT(cuStreamCreate, int(void**, unsigned));
  DWELL_IMPORT(cuStreamDestroy_v2, int(void*));
  DWELL_IMPORT(cuStreamWaitEvent, int(void*, void*, unsigned));
  DWELL_IMPORT(cuStreamIsCapturing, int(void*, int*));
  DWELL_IMPORT(cuStreamSynchronize, int(void*));
  DWELL_IMPORT(cuGraphCreate, int(void**, unsigned));
  DWELL_IMPORT(cuGraphAddKernelNode_v2,
               int(void**, void*, void* const*, size_t, const KernelNode*));
  /// From CUDA 12.3.
  DWELL_IMPORT_OPTIONAL(cuGraphAddDependencies_v2,
                        int(void*, void* const*, void* const*, const EarlyStartEdge*, size_t));
  DWELL_IMPORT(cuGraphExecKernelNodeSetParams_v2, int(void*, void*, const KernelNode*));
  DWELL_IMPORT(cuGraphInstantiateWithFlags, int(void**, void*, unsigned long long));
  DWELL_IMPORT(cuGraphDestroy, int(void*));
  DWELL_IMPORT(cuGraphExecDestroy, int(void*));
  DWELL_IMPORT(cuGraphLaunch, int(void*, void*));
};

}  // namespace dwell::gpu::cuda
