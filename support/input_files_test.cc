#include "support/input_files.h"

#include <algorithm>
#include <chrono>
#include <csignal>
#include <fstream>
#include <thread>
#include <tuple>

#include "support/file.h"
#include "support/testing.h"

namespace granary {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class InputFilesTest : public testing::Test {
 protected:
  static constexpr int kSize = 1 << 16;

  void SetUp() override {
    Ok(WriteFile(path_, std::string(kSize, 'a')));
    // A file's times move only with the kernel's tick, which takes at most this long.
    std::this_thread::sleep_for(std::chrono::milliseconds(11));
    bytes_ = Ok(files_.Map(path_));
  }

  void ExpectChanged() const {
    EXPECT_THAT(MessageOf(files_.CheckUnchanged()), HasSubstr("data changed while"));
  }

  const fs::path path_ = NewTestFolder() / "data";
  InputFiles files_;
  SharedBytes bytes_;
};

TEST_F(InputFilesTest, ATruncatedFileReadsAsZerosOnAnyThread) {
  fs::resize_file(path_, 0);
  std::jthread([&] { EXPECT_EQ(std::ranges::count(bytes_.view, '\0'), kSize); }).join();
  bytes_ = {};
  ExpectChanged();
}

TEST_F(InputFilesTest, AWriteIsNoticedEvenIfItsTimeIsSetBack) {
  const fs::file_time_type modified = fs::last_write_time(path_);
  std::fstream(path_) << 'b';
  ExpectChanged();
  fs::last_write_time(path_, modified);
  ExpectChanged();
}

TEST_F(InputFilesTest, AReplacedOrRemovedFileHasChanged) {
  Ok(WriteFile(path_, std::string(kSize, 'b')));
  ExpectChanged();
  fs::remove(path_);
  ExpectChanged();
}

TEST_F(InputFilesTest, ANewHardLinkIsNoChange) {
  fs::create_hard_link(path_, path_.string() + "2");
  Ok(files_.CheckUnchanged());
}

TEST_F(InputFilesTest, ANewModeIsNoChange) {
  fs::permissions(path_, fs::perms::owner_read);
  Ok(files_.CheckUnchanged());
}

using InputFilesDeathTest = InputFilesTest;

TEST_F(InputFilesDeathTest, TheFaultsOfOtherMappingsAreNotHidden) {
  const SharedBytes unguarded = Ok(MapFile(path_));
  fs::resize_file(path_, 0);
  const volatile char* first = unguarded.view.data();
  EXPECT_DEATH(std::ignore = char{*first}, "");
}

}  // namespace
}  // namespace granary
