// Each file under findings/ once crashed a target, hung it or drew a sanitizer's report. Its name
// starts with the target's.
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>

#include "fuzz/targets.h"

namespace dwell::fuzz {
namespace {

TEST(Findings, GiveAResultOrAnError) {
  const std::map<std::string, void (*)(std::string_view)> targets = {
      {"onnx", try_model}, {"tflite", try_model}, {"openvino", try_openvino}, {"npy", try_npy}};
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(FINDINGS)) {
    const std::filesystem::path& path = entry.path();
    std::ifstream file(path, std::ios::binary);
    const std::string bytes(std::istreambuf_iterator<char>(file), {});
    const std::string name = path.filename().string();
    const auto target = targets.at(name.substr(0, name.find('-')));
    EXPECT_NO_THROW(target(bytes)) << path;
    ++count;
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace dwell::fuzz
