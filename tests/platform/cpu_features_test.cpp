#include "platform/cpu_features.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <string>

#include "platform/files.h"

namespace dwell {
namespace {

#ifdef __x86_64__
TEST(X86Features, AreThoseThatLinuxReports) {
  std::string words = read_system_file("/proc/cpuinfo");
  std::ranges::replace(words, '\n', ' ');
  const auto has = [&](const std::string& flag) {
    return words.find(' ' + flag + ' ') != std::string::npos;
  };
  ASSERT_TRUE(has("sse2"));
  const X86Features& features = x86_features();
  EXPECT_EQ(features.avx2, has("avx2") && has("fma") && has("bmi2"));
  EXPECT_EQ(features.avx512, has("avx512bw") && has("avx512dq") && has("avx512vl"));
  // An old kernel does not know the newer flags.
  EXPECT_GE(features.avxvnni, has("avx_vnni"));
  EXPECT_GE(features.avx512vnni, has("avx512_vnni"));
  EXPECT_GE(features.avx512bf16, has("avx512_bf16"));
  EXPECT_EQ(features.avx512vbmi, has("avx512vbmi"));
}
#endif

}  // namespace
}  // namespace dwell
