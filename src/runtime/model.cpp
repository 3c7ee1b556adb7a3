// The public face of a compiled model. src/inspect has `explain` and `profile`.
#include "dwell/model.h"

#include <system_error>
#include <utility>

#include "base/errors.h"
#include "runtime/compiled_model.h"
#include "runtime/run.h"

namespace dwell {

Model::Model(std::shared_ptr<const CompiledModel> compiled) : compiled_(std::move(compiled)) {}

Model Model::load(const std::filesystem::path& path, const LoadOptions& options) {
  return CompiledModel::load(path, options, Files::dropped);
}

Model Model::load(std::span<const std::byte> bytes, const LoadOptions& options) {
  return report_out_of_memory([&] {
    ModelFile file{.bytes = Tensor::borrow(DType::u8, {std::ssize(bytes)}, bytes.data())};
    return CompiledModel::load(std::move(file), options, Files::dropped);
  });
}

const std::vector<TensorInfo>& Model::inputs() const { return compiled_->signature().inputs(); }
const std::vector<TensorInfo>& Model::outputs() const { return compiled_->signature().outputs(); }
const Metadata& Model::metadata() const { return compiled_->metadata(); }

std::map<std::string, Tensor> Model::run(const std::map<std::string, Tensor>& inputs,
                                         const RunOptions& options) const {
  return report_out_of_memory([&] {
    std::vector<Tensor> results = (*this)(compiled_->signature().in_order(inputs), options);
    std::map<std::string, Tensor> named;
    for (size_t index = 0; index < results.size(); ++index) {
      named.emplace(outputs()[index].name, std::move(results[index]));
    }
    return named;
  });
}

std::vector<Tensor> Model::operator()(std::span<const Tensor> inputs,
                                      const RunOptions& options) const {
  return run_model(*compiled_, inputs, options);
}

std::future<std::map<std::string, Tensor>> Model::run_async(std::map<std::string, Tensor> inputs,
                                                            RunOptions options) const {
  auto work = [model = *this, tensors = std::move(inputs), given = std::move(options),
               start = std::chrono::steady_clock::now()]() mutable {
    if (given.timeout) *given.timeout -= std::chrono::steady_clock::now() - start;
    return model.run(tensors, given);
  };
  try {
    return report_out_of_memory([&] { return std::async(std::launch::async, std::move(work)); });
  } catch (const std::system_error& error) {
    fail<DeviceError>("cannot start a thread: ", error.what());
  }
}

}  // namespace dwell
