#include "support/output_guard.h"

#include "support/file.h"
#include "support/testing.h"
#include "support/user_file.h"

namespace granary {
namespace {

namespace fs = std::filesystem;
using testing::EndsWith;

TEST(OutputGuard, KnowsAnInputByAnyName) {
  const fs::path folder = NewTestFolder();
  Ok(WriteFile(folder / "input", "text"));
  Ok(ReadUserText(folder / "input"));
  fs::create_symlink("input", folder / "soft");
  fs::create_hard_link(folder / "input", folder / "hard");
  fs::create_directory_symlink(".", folder / "here");
  for (const char* name : {"input", "soft", "hard", "here/here/soft", "absent/../soft"}) {
    EXPECT_THAT(MessageOf(OutputGuard().Claim(folder / name)),
                EndsWith("overwrite the input " + (folder / "input").string()));
  }
  fs::copy_file(folder / "input", folder / "copy");
  Ok(OutputGuard().Claim(folder / "copy"));
}

TEST(OutputGuard, OnlyAStreamTakesTwoOutputs) {
  const fs::path folder = NewTestFolder();
  fs::create_symlink("new", folder / "dangling");
  OutputGuard guard;
  Ok(guard.Claim(folder / "new"));
  for (const char* name : {"new", "./new", "dangling"}) {
    EXPECT_THAT(MessageOf(guard.Claim(folder / name)),
                EndsWith("overwrite the output " + (folder / "new").string()));
  }
  for (const char* stream : {"/dev/null", "/dev/null", "/dev/stdout", "/dev/stdout"})
    Ok(guard.Claim(stream));
}

}  // namespace
}  // namespace granary
