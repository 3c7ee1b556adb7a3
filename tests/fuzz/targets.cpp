#include "fuzz/targets.h"

#include <algorithm>
#include <functional>
#include <optional>

#include "data/npy.h"
#include "dwell/dwell.h"
#include "formats/declaration.h"
#include "graph/tensors.h"
#include "inspect/files.h"
#include "ops/math/cast.h"
#include "runtime/onnx_file.h"

namespace dwell::fuzz {
namespace {

/// Small, as it also bounds the time of a run.
constexpr int64_t kMemoryLimit = 1 << 20;

Tensor to_tensor(std::string_view bytes) {
  return make_tensor(std::vector<uint8_t>(bytes.begin(), bytes.end()));
}

/// Small numbers, as an input may be a size or an index.
Tensor random_input(const TensorInfo& info, Random& random) {
  Shape shape;
  for (const Dimension& dimension : info.shape) {
    const int64_t* size = std::get_if<int64_t>(&dimension);
    shape.push_back(size != nullptr ? *size : static_cast<int64_t>(random() % 9));
  }
  if (element_count(shape) > kMemoryLimit) fail<InputError>("the input is too large");
  Tensor numbers(DType::f32, shape);
  const auto offset = static_cast<float>(random() % 3);
  for (float& number : numbers.elements<float>()) {
    number = static_cast<float>(random() % 9) / 2 - offset;
  }
  return cast(numbers, info.dtype);
}

void unless_refused(std::string_view bytes, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    // Any other refusal is a right answer. The fuzzer learns these words, and puts them in names.
    const auto blames_dwell = [](std::string_view words) {
      return words.find("internal error") != std::string_view::npos;
    };
    if (blames_dwell(error.what()) && !blames_dwell(bytes)) throw;
  }
}

void load_and_run(const ModelFile& file, std::string_view bytes) {
  Random random(std::hash<std::string_view>()(bytes));
  unless_refused(bytes, [&] {
    // Few files get as far as the end, so the devices take turns.
    const LoadOptions options{.device = random() % 4 == 0 ? "reference" : "cpu",
                              .threads = 1 + static_cast<int>(random() % 4 == 0),
                              .memory_limit = kMemoryLimit};
    const Model model = load_keeping_files(file, options);
    declaration_of(file);
    std::vector<Tensor> inputs;
    std::map<std::string, Shape> shapes;
    for (const TensorInfo& info : model.inputs()) {
      shapes[info.name] = inputs.emplace_back(random_input(info, random)).shape();
    }
    model(inputs);
    model.explain(shapes);
  });
}

}  // namespace

void try_model(std::string_view bytes) { load_and_run({.bytes = to_tensor(bytes)}, bytes); }

void try_openvino(std::string_view bytes) {
  const size_t end = std::min(bytes.find('\0'), bytes.size());
  const Tensor weights = to_tensor(bytes.substr(std::min(end + 1, bytes.size())));
  load_and_run({.bytes = to_tensor(bytes.substr(0, end)),
                .name = "model.xml",
                .weight_files = {{"model.bin", weights}}},
               bytes);
}

void try_npy(std::string_view bytes) {
  std::optional<Tensor> array;
  unless_refused(bytes, [&] { array = cli::decode_npy(bytes); });
  if (!array) return;
  const std::string written = cli::encode_npy(*array);
  if (cli::encode_npy(cli::decode_npy(written)) != written) {
    throw std::logic_error("an array changes when it is written and read again");
  }
  unless_refused(bytes, [&] {
    test::OnnxFile()
        .input("x", std::vector<Dimension>(array->shape().size(), ""))
        .node("Relu", {"x"}, "positive")
        .node("Add", {"x", "positive"}, "y")
        .output("y")
        .load({.threads = 1, .memory_limit = kMemoryLimit})
        .run({{"x", cast(*array, DType::f32)}});
  });
}

}  // namespace dwell::fuzz
