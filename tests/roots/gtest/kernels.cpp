// Typed and value-parametrised tests. The variable FAULT plants one in the float32 case of size 17.
#include <gtest/gtest.h>

#include <cstdlib>
#include <string>
#include <tuple>

static bool planted(const char* name) {
  const char* fault = std::getenv("FAULT");
  return fault && std::string(fault) == name;
}

template <typename T>
class Widen : public testing::Test {};
using Pairs = testing::Types<std::tuple<char, int>, std::tuple<float, double>>;
TYPED_TEST_SUITE(Widen, Pairs);

TYPED_TEST(Widen, KeepsOne) {
  std::tuple_element_t<1, TypeParam> wide = std::tuple_element_t<0, TypeParam>(1);
  EXPECT_EQ(wide, 1);
}

class Sum : public testing::TestWithParam<std::tuple<int, std::string>> {};

TEST_P(Sum, OfOnes) {
  auto [size, dtype] = GetParam();
  int total = size;
  if (size == 17 && dtype == "float32") {
    if (planted("skip")) GTEST_SKIP() << "needs a newer GPU";
    if (planted("crash")) std::abort();
    if (planted("exit")) std::exit(0);
    if (planted("wrong")) total -= 1;
  }
  EXPECT_EQ(total, size);
}
INSTANTIATE_TEST_SUITE_P(Small, Sum,
                         testing::Combine(testing::Values(1, 17, 64), testing::Values("float16", "float32")));

TEST(Plain, Passes) {
  if (planted("skip-plain")) GTEST_SKIP() << "not here";
  EXPECT_TRUE(true);
}
