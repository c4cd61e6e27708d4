#include "support/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "support/descriptor.h"
#include "support/testing.h"

namespace granary {
namespace {

namespace fs = std::filesystem;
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

TEST(File, AReplacedFileKeepsItsMode) {
  const auto path = NewTestFolder() / "a";
  Ok(WriteFile(path, "old"));
  for (const auto mode : {fs::perms{0600}, fs::perms{0777}, fs::perms{0444}}) {
    fs::permissions(path, mode);
    Ok(WriteFile(path, "new"));
    EXPECT_EQ(fs::status(path).permissions(), mode);
  }
}

TEST(File, LinksStayAndTheirTargetIsReplacedWhole) {
  const auto folder = NewTestFolder();
  Ok(MakeFolder(folder / "far"));
  fs::create_symlink("far/second", folder / "first");
  fs::create_symlink("file", folder / "far/second");
  Ok(WriteFile(folder / "first", "old"));
  const SharedBytes old = Ok(MapFile(folder / "far/file"));
  Ok(WriteFile(folder / "first", "new"));
  EXPECT_EQ(old.view, "old");
  EXPECT_EQ(Ok(MapFile(folder / "far/file")).view, "new");

  fs::create_symlink("loop", folder / "loop");
  EXPECT_THAT(MessageOf(WriteFile(folder / "loop", "")), HasSubstr("loop: Too many levels"));
}

TEST(File, APipeOrADeviceIsWrittenThrough) {
  const auto folder = NewTestFolder();
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  const Descriptor reader(open((folder / "pipe").c_str(), O_RDONLY | O_NONBLOCK));
  Ok(WriteFile(folder / "pipe", "piped"));
  std::string received(5, ' ');
  EXPECT_EQ(read(*reader, received.data(), received.size()), 5);
  EXPECT_EQ(received, "piped");

  const Descriptor terminal(posix_openpt(O_RDWR | O_NOCTTY));
  ASSERT_TRUE(terminal && unlockpt(*terminal) == 0);
  Ok(WriteFile(ptsname(*terminal), "typed"));
  EXPECT_EQ(read(*terminal, received.data(), received.size()), 5);
  EXPECT_EQ(received, "typed");
}

TEST(File, ADescriptorIsWrittenWhereItStands) {
  const auto path = NewTestFolder() / "a";
  const Descriptor file(open(path.c_str(), O_CREAT | O_WRONLY, 0600));
  for (const char* text : {"one ", "two"}) Ok(WriteFile(Format("/dev/fd/{}", *file), text));
  EXPECT_EQ(Ok(MapFile(path)).view, "one two");
}

TEST(File, ErrorsNameThePathAndTheCause) {
  const auto folder = NewTestFolder();
  EXPECT_THAT(MessageOf(MapFile(folder / "absent")), HasSubstr("absent: No such file"));
  EXPECT_THAT(MessageOf(MapFile(folder)), HasSubstr("not a regular file"));
  EXPECT_THAT(MessageOf(WriteFile(folder / "no/file", "")), HasSubstr("no/file: No such file"));
  EXPECT_THAT(MessageOf(PendingFile::Create(folder)), HasSubstr("Is a directory"));
}

}  // namespace
}  // namespace granary
