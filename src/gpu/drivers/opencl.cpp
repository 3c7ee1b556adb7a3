// Needs only OpenCL 1.2. Every extension is optional.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <CL/cl_ext.h>

#include <algorithm>
#include <mutex>

#include "gpu/drivers/family.h"
#include "platform/shared_library.h"

namespace dwell::gpu {
namespace {

constexpr const char* kLoaderFile = kIsWindows ? "OpenCL.dll" : "libOpenCL.so.1";

#define DWELL_IMPORT_CL(name) DWELL_IMPORT(name, decltype(::name))

struct Api {
  Library library{"OpenCL loader", kLoaderFile};
  DWELL_IMPORT_CL(clGetPlatformIDs);
  DWELL_IMPORT_CL(clGetDeviceIDs);
  DWELL_IMPORT_CL(clGetDeviceInfo);
  DWELL_IMPORT_CL(clCreateContext);
  DWELL_IMPORT_CL(clCreateCommandQueue);
  DWELL_IMPORT_CL(clReleaseCommandQueue);
  DWELL_IMPORT_CL(clCreateBuffer);
  DWELL_IMPORT_CL(clReleaseMemObject);
  DWELL_IMPORT_CL(clEnqueueWriteBuffer);
  DWELL_IMPORT_CL(clEnqueueReadBuffer);
  DWELL_IMPORT_CL(clEnqueueMapBuffer);
  DWELL_IMPORT_CL(clEnqueueUnmapMemObject);
  DWELL_IMPORT_CL(clEnqueueMarkerWithWaitList);
  DWELL_IMPORT_CL(clEnqueueBarrierWithWaitList);
  DWELL_IMPORT_CL(clWaitForEvents);
  DWELL_IMPORT_CL(clReleaseEvent);
  DWELL_IMPORT_CL(clCreateProgramWithSource);
  DWELL_IMPORT_CL(clCreateProgramWithBinary);
  DWELL_IMPORT_CL(clBuildProgram);
  DWELL_IMPORT_CL(clGetProgramInfo);
  DWELL_IMPORT_CL(clGetProgramBuildInfo);
  DWELL_IMPORT_CL(clReleaseProgram);
  DWELL_IMPORT_CL(clCreateKernel);
  DWELL_IMPORT_CL(clGetKernelWorkGroupInfo);
  DWELL_IMPORT_CL(clReleaseKernel);
  DWELL_IMPORT_CL(clSetKernelArg);
  DWELL_IMPORT_CL(clEnqueueNDRangeKernel);
  DWELL_IMPORT_CL(clFlush);
  DWELL_IMPORT_CL(clFinish);
};

const Api& api() {
  static const Api loaded;
  return loaded;
}

void check(cl_int status, std::string_view action) {
  if (status == CL_SUCCESS) return;
  const bool is_memory = status == CL_MEM_OBJECT_ALLOCATION_FAILURE ||
                         status == CL_INVALID_BUFFER_SIZE || status == CL_OUT_OF_HOST_MEMORY;
  fail<DeviceError>("OpenCL cannot ", action, ": ", is_memory ? "out of memory, " : "", "error ",
                    status);
}

template <class Object>
std::shared_ptr<Object> own(Object* handle, cl_int (*release)(Object*)) {
  return {handle, [release](Object* done) {
            if (!is_forked()) release(done);
          }};
}

template <class T>
T ask(cl_device_id device, cl_device_info what) {
  T value = {};
  check(api().clGetDeviceInfo(device, what, sizeof(T), &value, nullptr), "describe the device");
  return value;
}

std::string ask_text(cl_device_id device, cl_device_info what) {
  size_t size = 0;
  check(api().clGetDeviceInfo(device, what, 0, nullptr, &size), "describe the device");
  std::vector<char> value(size + 1);
  check(api().clGetDeviceInfo(device, what, size, value.data(), nullptr), "describe the device");
  return value.data();
}

bool has_extension(cl_device_id device, std::string_view name) {
  const std::string names = " " + ask_text(device, CL_DEVICE_EXTENSIONS) + " ";
  return names.find(text(" ", name, " ")) != std::string::npos;
}

bool is_cpu(cl_device_id device) {
  return (ask<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0;
}

/// Those of every platform, with CPUs last.
std::vector<cl_device_id> all_devices() {
  cl_uint count = 0;
  api().clGetPlatformIDs(0, nullptr, &count);
  require<DeviceError>(count > 0, "no OpenCL driver is installed");
  std::vector<cl_platform_id> platforms(count);
  check(api().clGetPlatformIDs(count, platforms.data(), nullptr), "list platforms");
  std::vector<cl_device_id> devices;
  for (cl_platform_id platform : platforms) {
    if (api().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS) {
      continue;
    }
    devices.resize(devices.size() + count);
    check(api().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count,
                               devices.data() + devices.size() - count, nullptr),
          "list devices");
  }
  std::ranges::stable_partition(devices, std::not_fn(is_cpu));
  return devices;
}

/// Work-groups have one dimension, which may have a limit of its own.
int max_threads(cl_device_id device) {
  std::vector<size_t> sizes(ask<cl_uint>(device, CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS));
  check(api().clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizes.size() * sizeof(size_t),
                              sizes.data(), nullptr),
        "describe the device");
  return static_cast<int>(
      std::min(sizes.at(0), ask<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE)));
}

Facts facts_of(cl_device_id device) {
  const auto local_bytes = static_cast<int64_t>(ask<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE));
  Facts facts{.units = static_cast<int>(ask<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS)),
              .max_threads = max_threads(device),
              // Some compilers keep a little for themselves.
              .local_bytes = local_bytes - 64,
              .unit_local_bytes = local_bytes,
              .is_cpu = is_cpu(device),
              .has_kernel_limits = true};
  if (has_extension(device, "cl_nv_device_attribute_query")) {
    const auto major = ask<cl_uint>(device, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV);
    const auto minor = ask<cl_uint>(device, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV);
    if (major >= 8) facts.ptx = static_cast<int>(10 * major + minor);
    // OpenCL does not tell that several groups, each at the limit, share one of NVIDIA's units.
    facts.unit_local_bytes *= major >= 9 && minor == 0 ? 4 : 2;
    // NVIDIA's compiler fits a kernel's registers to the work-group that it asks for.
    facts.has_kernel_limits = false;
  }
  return facts;
}

std::string build_options(cl_device_id device, const Extensions& extensions) {
  std::string options = "-w";
  if ((ask<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG) &
       CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0) {
    options += " -cl-fp32-correctly-rounded-divide-sqrt";
  }
  // Compilers declare the functions of these only from OpenCL C 2.0, and take 1.2 by default.
  if (extensions.khr_dot_product || extensions.khr_sub_groups) {
    const bool is_third = ask_text(device, CL_DEVICE_VERSION) >= "OpenCL 3";
    options += is_third ? " -cl-std=CL3.0" : " -cl-std=CL2.0";
  }
  return options;
}

cl_command_queue handle_of(const Queue& queue) {
  return static_cast<cl_command_queue>(queue.handle());
}

class CommandQueue final : public Queue {
 public:
  CommandQueue(cl_context context, cl_device_id device) {
    cl_int status = CL_SUCCESS;
    cl_command_queue queue = api().clCreateCommandQueue(context, device, 0, &status);
    check(status, "make a queue");
    queue_ = own(queue, api().clReleaseCommandQueue);
  }

  void* handle() const override { return queue_.get(); }

  void write(Address target, const void* source, int64_t bytes) override {
    check(api().clEnqueueWriteBuffer(queue_.get(), static_cast<cl_mem>(target.memory), CL_FALSE,
                                     target.offset, bytes, source, 0, nullptr, nullptr),
          "copy to the device");
  }

  void read(void* target, Address source, int64_t bytes) override {
    check(api().clEnqueueReadBuffer(queue_.get(), static_cast<cl_mem>(source.memory), CL_FALSE,
                                    source.offset, bytes, target, 0, nullptr, nullptr),
          "copy from the device");
  }

  void mark(Event& event) override {
    cl_event made = nullptr;
    check(api().clEnqueueMarkerWithWaitList(queue_.get(), 0, nullptr, &made), "make an event");
    event = own(made, api().clReleaseEvent);
    flush();
  }

  void follow(const Event& event) override {
    // What came before need not wait with it.
    flush();
    auto* const handle = static_cast<cl_event>(event.get());
    check(api().clEnqueueBarrierWithWaitList(queue_.get(), 1, &handle, nullptr),
          "order two queues");
  }

  void await(const Event& event) override {
    auto* const handle = static_cast<cl_event>(event.get());
    check(api().clWaitForEvents(1, &handle), "finish its work");
  }

  void finish() override { check(api().clFinish(queue_.get()), "finish its work"); }

 private:
  /// A driver may hold work back until then, and another queue would wait for it forever.
  void flush() const { check(api().clFlush(queue_.get()), "start its work"); }

  std::shared_ptr<_cl_command_queue> queue_;
};

class OpenCl final : public Driver {
 public:
  explicit OpenCl(cl_device_id device) : device_(device), facts_(facts_of(device)) {
    cl_int status = CL_SUCCESS;
    context_ = api().clCreateContext(nullptr, 1, &device_, nullptr, nullptr, &status);
    check(status, "make a context");
    allocations_ = std::make_unique<CommandQueue>(context_, device_);
  }

  const Facts& facts() const override { return facts_; }
  std::string name() const override { return ask_text(device_, CL_DEVICE_NAME); }

  std::string identity() const override {
    return text(name(), ", ", ask_text(device_, CL_DEVICE_VERSION), ", ",
                ask_text(device_, CL_DRIVER_VERSION), ", ", options_);
  }

  // Inline PTX already does all that they would.
  bool offers(std::string_view extension) const override {
    return facts_.ptx == 0 && has_extension(device_, extension);
  }

  void use(const Extensions& extensions) override {
    facts_.extensions = extensions;
    options_ = build_options(device_, extensions);
  }

  Memory allocate(int64_t bytes) override {
    const std::string action = text("allocate ", bytes, " bytes of device memory");
    cl_int status = CL_SUCCESS;
    cl_mem handle = api().clCreateBuffer(context_, CL_MEM_READ_WRITE, bytes, nullptr, &status);
    check(status, action);
    Memory memory = own(handle, api().clReleaseMemObject);
    // Drivers allocate on first use, so this is where a lack of memory shows.
    const char zero = 0;
    check(api().clEnqueueWriteBuffer(handle_of(*allocations_), handle, CL_TRUE, 0, 1, &zero, 0,
                                     nullptr, nullptr),
          action);
    return memory;
  }

  // OpenCL has no call that pins, but drivers do so for a buffer in the host's memory.
  Memory pin(int64_t bytes) override {
    cl_int status = CL_SUCCESS;
    cl_mem handle = api().clCreateBuffer(context_, CL_MEM_ALLOC_HOST_PTR, bytes, nullptr, &status);
    check(status, "pin memory");
    const auto buffer = own(handle, api().clReleaseMemObject);
    cl_command_queue queue = handle_of(*allocations_);
    void* const mapped = api().clEnqueueMapBuffer(
        queue, handle, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0, nullptr, nullptr, &status);
    check(status, "pin memory");
    return {mapped, [buffer, queue](void* done) {
              if (is_forked()) return;
              api().clEnqueueUnmapMemObject(queue, buffer.get(), done, 0, nullptr, nullptr);
              api().clFinish(queue);
            }};
  }

  bool reaches(const void* /*memory*/, int64_t /*bytes*/) const override { return shares_memory_; }

  std::unique_ptr<Queue> make_queue() override {
    return std::make_unique<CommandQueue>(context_, device_);
  }

  std::string compile(const std::string& source) override {
    const auto program = build_source(source);
    // To save a program, PoCL compiles each kernel a second time. It has a cache of its own.
    if (facts_.is_cpu) return source;
    auto* const handle = static_cast<cl_program>(program.get());
    size_t size = 0;
    check(api().clGetProgramInfo(handle, CL_PROGRAM_BINARY_SIZES, sizeof(size), &size, nullptr),
          "save a program");
    std::string binary(size, '\0');
    char* bytes = binary.data();
    check(api().clGetProgramInfo(handle, CL_PROGRAM_BINARIES, sizeof(bytes),
                                 static_cast<void*>(&bytes), nullptr),
          "save a program");
    return binary;
  }

  std::vector<Routine> load(const std::string& binary,
                            const std::vector<std::string>& names) override {
    const auto program = facts_.is_cpu ? build_source(binary) : build_binary(binary);
    auto* const handle = static_cast<cl_program>(program.get());
    cl_int status = CL_SUCCESS;
    std::vector<Routine> functions;
    for (const std::string& name : names) {
      cl_kernel kernel = api().clCreateKernel(handle, name.c_str(), &status);
      check(status, "find a kernel");
      functions.push_back(own(kernel, api().clReleaseKernel));
    }
    return functions;
  }

  int max_threads_of(const Routine& routine) const override {
    size_t threads = 0;
    check(api().clGetKernelWorkGroupInfo(static_cast<cl_kernel>(routine.get()), device_,
                                         CL_KERNEL_WORK_GROUP_SIZE, sizeof(threads), &threads,
                                         nullptr),
          "describe a kernel");
    return static_cast<int>(threads);
  }

  Recording record(std::vector<Launch> launches) override {
    return {.replay = [this, launches = std::move(launches)](Queue& queue,
                                                             std::span<const Address> bases) {
      const std::scoped_lock lock(arguments_mutex_);
      for (const Launch& launch : launches) enqueue(handle_of(queue), launch, bases);
    }};
  }

 private:
  std::shared_ptr<void> build_source(const std::string& source) const {
    const char* characters = source.c_str();
    cl_int status = CL_SUCCESS;
    cl_program handle = api().clCreateProgramWithSource(context_, 1, &characters, nullptr, &status);
    check(status, "make a program");
    return build(handle);
  }

  std::shared_ptr<void> build_binary(const std::string& binary) const {
    const size_t size = binary.size();
    const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
    cl_int status = CL_SUCCESS;
    cl_program handle =
        api().clCreateProgramWithBinary(context_, 1, &device_, &size, &bytes, nullptr, &status);
    check(status, "load a program");
    return build(handle);
  }

  std::shared_ptr<void> build(cl_program handle) const {
    std::shared_ptr<void> program = own(handle, api().clReleaseProgram);
    const cl_int status =
        api().clBuildProgram(handle, 1, &device_, options_.c_str(), nullptr, nullptr);
    if (status == CL_SUCCESS) return program;
    size_t size = 0;
    api().clGetProgramBuildInfo(handle, device_, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size);
    std::vector<char> log(size + 1);
    api().clGetProgramBuildInfo(handle, device_, CL_PROGRAM_BUILD_LOG, size, log.data(), nullptr);
    fail<DeviceError>("a kernel failed to build (error ", status, "): ", log.data());
  }

  static void enqueue(cl_command_queue queue, const Launch& launch,
                      std::span<const Address> bases) {
    auto* const kernel = static_cast<cl_kernel>(launch.function);
    cl_uint index = 0;
    const auto pass = [&](const void* value, size_t size) {
      check(api().clSetKernelArg(kernel, index++, size, value), "pass an argument");
    };
    for (const Place& place : launch.addresses) {
      const Address address = place.among(bases);
      pass(static_cast<const void*>(&address.memory), sizeof(address.memory));
      pass(&address.offset, sizeof(address.offset));
    }
    for (const int32_t& size : launch.sizes) pass(&size, sizeof(size));
    const size_t threads = launch.threads;
    const size_t items = launch.groups * threads;
    check(api().clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &items, &threads, 0, nullptr,
                                       nullptr),
          "launch a kernel");
  }

  cl_device_id device_;
  Facts facts_;
  std::string options_ = build_options(device_, {});
  cl_context context_ = nullptr;
  bool shares_memory_ = ask<cl_bool>(device_, CL_DEVICE_HOST_UNIFIED_MEMORY) == CL_TRUE;
  /// All threads make blocking calls on its handle.
  std::unique_ptr<Queue> allocations_;
  /// A kernel holds its arguments, and several plans may share it.
  std::mutex arguments_mutex_;
};

/// Throws the reason if the device cannot run Dwell's kernels.
cl_device_id device_at(int index) {
  const std::vector<cl_device_id> devices = all_devices();
  require<DeviceError>(index < std::ssize(devices), "OpenCL has ", devices.size(),
                       devices.size() == 1 ? " device" : " devices");
  cl_device_id device = devices[index];
  require<DeviceError>(ask<cl_bool>(device, CL_DEVICE_AVAILABLE) == CL_TRUE, "it is not available");
  require<DeviceError>(ask<cl_bool>(device, CL_DEVICE_COMPILER_AVAILABLE) == CL_TRUE,
                       "its driver has no compiler");
  require<DeviceError>(max_threads(device) >= kWarpThreads, "its work-groups hold ",
                       max_threads(device), " work-items, and Dwell needs ", kWarpThreads);
  return device;
}

}  // namespace

const Family kOpenCl = {
    .name = "opencl",
    .is_started =
        [] { return Library::find_if_loaded<void()>(kLoaderFile, "clGetPlatformIDs") != nullptr; },
    .count = [] { return static_cast<int>(all_devices().size()); },
    .describe = [](int index) { return ask_text(device_at(index), CL_DEVICE_NAME); },
    .open = [](int index) -> std::unique_ptr<Driver> {
      return std::make_unique<OpenCl>(device_at(index));
    }};

}  // namespace dwell::gpu
