#include "compiler/driver/output_folder.h"

#include <barrier>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "support/file.h"
#include "support/testing.h"

namespace granary {
namespace {

TEST(OutputFolder, OfBuildsThatCommitTogetherOneLeavesAllItsFiles) {
  constexpr int kBuilds = 4;
  constexpr int kFiles = 30;
  const std::filesystem::path folder = NewTestFolder();
  for (int round = 0; round < 10; ++round) {
    std::barrier ready(kBuilds);
    const auto build = [&](int number) {
      OutputFolder outputs(folder);
      for (int file = 0; file < kFiles; ++file)
        Ok(outputs.Add(std::to_string(file), std::to_string(number)));
      ready.arrive_and_wait();
      EXPECT_EQ(MessageOf(outputs.Commit("net")), "(no error)");
    };
    std::vector<std::jthread> builds;
    builds.reserve(kBuilds);
    for (int number = 0; number < kBuilds; ++number) builds.emplace_back(build, number);
    builds.clear();

    const std::vector<std::filesystem::path> files = Ok(ListFolder(folder));
    std::set<std::string> writers;
    for (const std::filesystem::path& file : files) writers.emplace(Ok(MapFile(file)).view);
    ASSERT_EQ(files.size(), kFiles);
    ASSERT_EQ(writers.size(), 1);
  }
}

TEST(OutputFolder, TheLockOfAKilledBuildStopsNoOther) {
  const std::filesystem::path folder = NewTestFolder();
  Ok(WriteFile(folder / ".net.lock", ""));
  OutputFolder outputs(folder);
  Ok(outputs.Add("net.h", "header"));
  Ok(outputs.Commit("net"));
  EXPECT_THAT(Ok(ListFolder(folder)), testing::ElementsAre(folder / "net.h"));
}

}  // namespace
}  // namespace granary
