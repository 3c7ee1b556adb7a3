// Each file under findings/ once crashed a target, hung it or drew a sanitizer's report.
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <iterator>

#include "fuzz/targets.h"

namespace dwell::fuzz {
namespace {

TEST(Findings, GiveAResultOrAnError) {
  int count = 0;
  for (const std::filesystem::path path : std::filesystem::directory_iterator(FINDINGS)) {
    std::ifstream file(path, std::ios::binary);
    const std::string bytes(std::istreambuf_iterator<char>(file), {});
    const auto target = path.extension() == ".npy"  ? try_npy
                        : path.extension() == ".ir" ? try_openvino
                                                    : try_model;
    EXPECT_NO_THROW(target(bytes)) << path;
    ++count;
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace dwell::fuzz
