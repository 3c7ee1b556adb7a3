#include "platform/cpu_features.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <string>

#include "platform/posix/system_files.h"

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
  for (const char* name :
       {"avx2", "fma", "bmi2", "avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512vbmi"}) {
    EXPECT_EQ(has_cpu_feature(name), has(name)) << name;
  }
  EXPECT_EQ(has_cpu_feature("sse4.1"), has("sse4_1"));
  // An old kernel does not know the newer flags.
  EXPECT_GE(has_cpu_feature("avxvnni"), has("avx_vnni"));
  EXPECT_GE(has_cpu_feature("avx512vnni"), has("avx512_vnni"));
  EXPECT_GE(has_cpu_feature("avx512bf16"), has("avx512_bf16"));
}
#endif

}  // namespace
}  // namespace dwell
