#include "support/file.h"

#include "support/testing.h"

namespace granary {
namespace {

using testing::HasSubstr;

TEST(File, ReadsBackWhatWasWritten) {
  const auto path = NewTestFolder() / "a";
  for (const std::string_view bytes : {"first", "", "third"}) {
    Ok(WriteFile(path, bytes));
    EXPECT_EQ(Ok(MapFile(path)).view, bytes);
  }
}

TEST(File, AnUncommittedFileLeavesNoTrace) {
  const auto folder = NewTestFolder();
  Ok(WriteFile(folder / "a", "old"));
  Ok(Ok(PendingFile::Create(folder / "a")).Append("new"));
  EXPECT_EQ(Ok(MapFile(folder / "a")).view, "old");
  EXPECT_EQ(std::ranges::distance(std::filesystem::directory_iterator(folder)), 1);
}

TEST(File, ErrorsNameThePathAndTheCause) {
  const auto folder = NewTestFolder();
  EXPECT_THAT(MessageOf(MapFile(folder / "absent")), HasSubstr("absent: No such file"));
  EXPECT_THAT(MessageOf(MapFile(folder)), HasSubstr("not a regular file"));
  EXPECT_THAT(MessageOf(WriteFile(folder / "no/file", "")), HasSubstr("no/file: No such file"));
}

}  // namespace
}  // namespace granary
