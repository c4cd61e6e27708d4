#include "support/user_file.h"

#include "support/file.h"
#include "support/testing.h"

namespace granary {
namespace {

using namespace std::string_view_literals;
using testing::HasSubstr;

Result<std::string> Read(std::string_view bytes) {
  const std::filesystem::path path = NewTestFolder() / "text";
  Ok(WriteFile(path, bytes));
  return ReadUserText(path);
}

TEST(UserText, KeepsItsLinesWhateverEndsThem) {
  EXPECT_EQ(Ok(Read("\xEF\xBB\xBFone\r\n\r\ntwo\rthree\n\r")), "one\n\ntwo\nthree\n\n");
  EXPECT_EQ(Ok(Read("")), "");
}

TEST(UserText, NamesWhatItIsInstead) {
  EXPECT_THAT(MessageOf(Read("\xFF\xFEh\0i\0"sv)), HasSubstr("UTF-16"));
  EXPECT_THAT(MessageOf(Read("version https://git-lfs.github.com/spec/v1\n")), HasSubstr("LFS"));
}

TEST(FormatVersion, OnlyANewerOneIsRefused) {
  EXPECT_TRUE(CheckFormatVersion(1, 2));
  EXPECT_TRUE(CheckFormatVersion(2, 2));
  EXPECT_EQ(MessageOf(CheckFormatVersion(3, 2)),
            "it is for a newer Granary: it has version 3, and this reads version 2");
}

}  // namespace
}  // namespace granary
