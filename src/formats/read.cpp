#include "formats/read.h"

#include <array>
#include <string_view>
#include <system_error>

#include "base/errors.h"
#include "formats/onnx/reader.h"
#include "formats/openvino/reader.h"
#include "formats/tflite/reader.h"
#include "graph/tensors.h"
#include "platform/files.h"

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
  std::string_view content = raw_bytes(file.bytes);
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
  const fs::path real = real_path(path, error);
  require(!error, "cannot open the file: ", error.message());
  const auto opened = std::make_shared<const OpenFile>(real);
  ModelFile file{.bytes = Tensor(DType::u8, {opened->size()}),
                 .folder = folder_of(path, error),
                 .real_folder = real.parent_path(),
                 .name = path.filename()};
  require(opened->read(std::as_writable_bytes(file.bytes.elements<uint8_t>())),
          "cannot read the file");
  // A process has few descriptors, and a model may have a file for each tensor.
  constexpr int64_t kLargeFileBytes = 1 << 20;
  constexpr int kMostOpenFiles = 128;
  if (opened->size() >= kLargeFileBytes && OpenFile::count() <= kMostOpenFiles) {
    file.open_files[""] = opened;
  }
  return file;
}

size_t total_bytes(const ModelFile& file) {
  size_t bytes = file.bytes.size();
  for (const auto& entry : file.weight_files) bytes += entry.second.size();
  return bytes;
}

Graph read_model(const ModelFile& file, Metadata& metadata) {
  require(file.bytes.size() > 0, "the file is empty");
  if (is_tflite(file)) return read_tflite(file, metadata);
  if (is_onnx(file)) return read_onnx(file, metadata);
  if (is_openvino(file)) return read_openvino(file, metadata);
  refuse_foreign(file);
}

}  // namespace dwell
