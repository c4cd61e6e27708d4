#include "remote/task_program.h"

#include <fstream>

#include "support/file.h"
#include "support/testing.h"

namespace granary {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class TaskProgramTest : public testing::Test {
 protected:
  ProgramFile Install(std::string_view name) const {
    fs::copy_file("executor/test_task", folder_ / name);
    fs::permissions(folder_ / name, fs::perms::owner_all);
    return {folder_ / name, SizedDigest::Of(Ok(MapFile(folder_ / name)).view)};
  }

  // It still runs, and gives the same answers.
  static void MakeAnotherBuild(const fs::path& path) { std::ofstream(path, std::ios::app) << "x"; }

  static std::string Answer(Executor& pool, std::string_view request) {
    const Result<TaskOutput> output = pool.Run(request, {});
    return output ? output->bytes : output.error().message;
  }

  const fs::path folder_ = NewTestFolder();
  TaskProgram program_{Install("task")};
};

TEST_F(TaskProgramTest, AnotherBuildGetsNoTask) {
  MakeAnotherBuild(program_.path);
  EXPECT_THAT(Answer(*program_.MakePool(1), "create " + (folder_ / "trace").string()),
              HasSubstr("/task is of another build"));
  EXPECT_FALSE(fs::exists(folder_ / "trace"));
  EXPECT_THAT(MessageOf(program_.MakePool(1)->Run("", {})), HasSubstr("another build"));
}

TEST_F(TaskProgramTest, AnUpgradeLeavesWarmProcessesWorkingAndStartsNoOthers) {
  const auto pool = program_.MakePool(1);
  EXPECT_EQ(Answer(*pool, "echo a"), "a");
  MakeAnotherBuild(Install("upgrade").path);
  fs::rename(folder_ / "upgrade", program_.path);
  EXPECT_EQ(Answer(*pool, "echo b"), "b");
  EXPECT_THAT(Answer(*pool, "exit"), HasSubstr("status 3"));
  EXPECT_THAT(Answer(*pool, "echo c"), HasSubstr("another build"));

  fs::rename(Install("again").path, program_.path);
  EXPECT_EQ(Answer(*pool, "echo d"), "d");
}

TEST_F(TaskProgramTest, AFileThatIsWrittenInPlaceIsReadAgainWhateverItsTime) {
  Ok(program_.Check());
  const fs::file_time_type written = fs::last_write_time(program_.path);
  std::fstream(program_.path, std::ios::in | std::ios::out) << "x";
  fs::last_write_time(program_.path, written);
  EXPECT_THAT(MessageOf(program_.Check()), HasSubstr("another build"));
}

}  // namespace
}  // namespace granary
