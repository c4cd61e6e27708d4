#include "support/fields.h"

#include <gtest/gtest.h>

namespace granary {
namespace {

TEST(Fields, RoundTripAnyBytes) {
  const std::vector<std::string_view> fields = {"", "3:abc\n", std::string_view("\0\xff", 2)};
  const std::string bytes = EncodeFields(fields);
  EXPECT_EQ(DecodeFields(bytes).value(), fields);
}

TEST(Fields, RefuseEveryTruncation) {
  const std::string bytes = EncodeFields({"twelve bytes"});
  for (size_t size = 1; size < bytes.size(); ++size) {
    EXPECT_FALSE(DecodeFields(std::string_view(bytes).substr(0, size))) << size;
  }
  EXPECT_FALSE(DecodeFields("18446744073709551615:a\n"));
}

}  // namespace
}  // namespace granary
