#include "formats/read.h"

#include <array>
#include <cerrno>
#include <fstream>
#include <string_view>
#include <system_error>

#include "base/errors.h"
#include "formats/onnx/reader.h"
#include "formats/openvino/reader.h"
#include "formats/tflite/reader.h"

namespace dwell {
namespace {

namespace fs = std::filesystem;

struct Signature {
  std::string_view prefix;
  std::string_view description;
};

/// What people pass for a model by mistake.
constexpr auto kForeignFiles = std::to_array<Signature>({
    {"version https://git-lfs", "a Git LFS pointer (fetch the model with 'git lfs pull')"},
    {"\x89PNG", "a PNG image"},
    {"\xff\xd8\xff", "a JPEG image"},
    {"\x93NUMPY", "a NumPy array"},
    {"PK\x03\x04", "a zip archive, such as a PyTorch or Keras checkpoint"},
    {"\x1f\x8b", "a gzip archive"},
    {"<?xml", "an XML document"},
    {"<", "an HTML page"},
});

[[noreturn]] void refuse_foreign(const ModelFile& file) {
  std::string_view content(static_cast<const char*>(file.bytes.data()), file.bytes.size());
  content.remove_prefix(std::min(content.find_first_not_of(" \t\r\n"), content.size()));
  for (const auto& [prefix, description] : kForeignFiles) {
    require(!content.starts_with(prefix), "not an ONNX, TFLite or OpenVINO model, but ",
            description);
  }
  fail("not an ONNX, TFLite or OpenVINO model");
}

}  // namespace

ModelFile open_model(const fs::path& path) {
  std::error_code error;
  const fs::path real_path = fs::canonical(path, error);
  require(!error, "cannot open the file: ", error.message());
  require(!fs::is_directory(real_path, error), "this is a folder, not a model file");
  const auto size = static_cast<int64_t>(fs::file_size(real_path, error));
  require(!error, "this is not a regular file");

  std::ifstream stream(real_path, std::ios::binary);
  require(stream.is_open(), "cannot open the file: ", std::generic_category().message(errno));
  Tensor bytes(DType::u8, {size});
  require(stream.read(static_cast<char*>(bytes.data()), size).good(), "cannot read the file");
  return {.bytes = std::move(bytes),
          .folder = fs::absolute(path).parent_path(),
          .real_folder = real_path.parent_path(),
          .name = path.filename()};
}

Graph read_model(const ModelFile& file, Metadata& metadata) {
  require(file.bytes.size() > 0, "the file is empty");
  if (is_tflite(file)) return read_tflite(file, metadata);
  if (is_onnx(file)) return read_onnx(file, metadata);
  if (is_openvino(file)) return read_openvino(file, metadata);
  refuse_foreign(file);
}

}  // namespace dwell
