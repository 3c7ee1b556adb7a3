#include "base/small_vector.h"

#include <gtest/gtest.h>

#include <utility>

namespace dwell {
namespace {

TEST(SmallVector, ActsAsAVectorOnBothSidesOfItsInlineRoom) {
  SmallVector<int, 2> small;
  std::vector<int> plain;
  for (int element = 0; element < 9; ++element) {
    SmallVector<int, 2> copy = small;
    small.push_back(element);
    EXPECT_EQ(std::vector<int>(copy), plain);
    plain.push_back(element);
    copy = small;
    SmallVector<int, 2> moved = std::move(copy);
    small = {7, 7, 7};
    small = std::move(moved);
    EXPECT_EQ(std::vector<int>(small), plain);
  }
  small.resize(1);
  small.resize(3);
  EXPECT_EQ(std::vector<int>(small), std::vector<int>(3));
}

}  // namespace
}  // namespace dwell
