// Whatever happens to a build or its store, no output has a wrong byte and nobody has to step in.

#include <csignal>
#include <random>
#include <set>

#include "support/file.h"
#include "tests/release/long_run.h"
#include "tests/support/fixture.h"
#include "tests/support/models.h"

namespace granary {
namespace {

namespace fs = std::filesystem;
using testing::AnyOf;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::MatchesRegex;

constexpr int kModels = 8;
constexpr int kKilled = 128 + SIGKILL;
// Holds about half of the models' results, so that builds keep writing and evicting.
constexpr std::string_view kSmallStore = "--cache store --cache-size 600K";
constexpr const char* kOneWarning = "granary: warning: [^\n]*'store'[^\n]*\n";

class FaultsTest : public EndToEndTest {
 protected:
  void SetUp() override {
    for (int model = 0; model < kModels; ++model) {
      WriteModel(
          ModelOf(Format(R"(net (float[2, 8] x, float[8, {0}] w_dense) => (float[2, {0}] y) {{
                                     dense = MatMul(x, w_dense)
                                     y = Softmax(dense) }})",
                         model + 2)),
          {}, Format("{}.onnx", model));
      Succeed(CompileCommand(model, Format("right{}", model), "--no-cache"));
      right_.push_back(FilesIn(Format("right{}", model)));
    }
  }

  static std::string CompileCommand(int model, std::string_view output = "out",
                                    std::string_view store = kSmallStore) {
    return Format("granary compile {}.onnx --name net -o {} {}", model, output, store);
  }

  static std::string WithFault(std::string_view fault, std::string_view folder, int after) {
    return Format(R"(LD_PRELOAD="$SOURCE/tests/release/libdisk_faults.so" )"
                  R"(FAULT={} FAULT_FOLDER="$(pwd -P)/{}" FAULT_AFTER={})",
                  fault, folder, after);
  }

  int Below(size_t limit) { return static_cast<int>(random_() % limit); }

  // Returns what the build warned of.
  std::string ExpectRightBuild(int model, std::string_view prefix = "") const {
    const Ended ended = Shell(Format("rm -rf out; {} {}", prefix, CompileCommand(model)));
    EXPECT_EQ(ended.status, 0) << ended.err;
    EXPECT_THAT(Differences(right_[model], FilesIn("out")), IsEmpty());
    return ended.err;
  }

  void ExpectHealthyStore(int model) const {
    EXPECT_EQ(ExpectRightBuild(model), "");
    EXPECT_THAT(Succeed(CompileCommand(model) + "; granary cache verify --cache store"),
                HasSubstr(" 0 compiled"));
  }

  int ResultsIn(std::string_view store) const {
    return std::stoi(Succeed(Format("granary cache verify --cache {} | cut -d: -f2", store)));
  }

  // Makes the store `whole`, of three models.
  void FillStore() const {
    for (const int model : {0, 1, 2}) Succeed(CompileCommand(model, "out", "--cache whole"));
  }

  // Each file that is there under its own name is that of some whole build.
  void ExpectWholeFiles(std::string_view output) const {
    for (const auto& [name, bytes] : FilesIn(output)) {
      const auto has_it = [&](const Files& files) { return files.at(name) == bytes; };
      EXPECT_TRUE(name.starts_with('.') || std::ranges::any_of(right_, has_it)) << name;
    }
  }

  std::vector<Files> right_;
  std::mt19937 random_{Seed()};
};

TEST_F(FaultsTest, KillsAtAnyMoment) {
  Succeed("mkdir out");
  for (int kills = 0, round = 0; kills < QuickOrLong(30, 1000) && !HasFailure(); ++round) {
    const int model = Below(kModels);
    // The clock finds any moment; counting finds the brief ones between two changes to the disk.
    const std::string killer = round % 3 == 0 ? Format("timeout -s KILL 0.{:03}", 1 + Below(120))
                                              : WithFault("kill", "", Below(120));
    const std::string_view start = round % 10 == 0 ? "rm -rf store; " : "";
    const std::string command = Format("{}{} {}", start, killer, CompileCommand(model));
    SCOPED_TRACE(command);
    const Ended ended = Shell(command);
    ASSERT_THAT(ended.status, AnyOf(0, kKilled)) << ended.err;
    EXPECT_THAT(ended.err, testing::Not(HasSubstr("granary: ")));
    kills += ended.status == kKilled;
    ExpectWholeFiles("out");
    // Otherwise the next kill meets what this one left.
    if (Below(2) == 0) ExpectHealthyStore(model);
  }
  ExpectHealthyStore(0);
}

TEST_F(FaultsTest, AStoreWhoseDiskFillsUp) {
  int warnings = 0;
  for (int round = 0; round < QuickOrLong(12, 200) && !HasFailure(); ++round) {
    if (round % 4 == 0) Succeed("rm -rf store");
    const int model = Below(kModels);
    const std::string fault = WithFault("full", "store", Below(80));
    SCOPED_TRACE(fault);
    const std::string warning = ExpectRightBuild(model, fault);
    EXPECT_THAT(warning, AnyOf("", MatchesRegex(kOneWarning)));
    warnings += warning.contains("No space left");
    ExpectHealthyStore(model);
  }
  EXPECT_GT(warnings, 0);
}

TEST_F(FaultsTest, GcWorksOnADiskWithoutOneFreeBlock) {
  FillStore();
  const int blocks = std::stoi(Succeed(
      R"(sum=0; for size in $(find whole -type f -printf '%s '); do
           sum=$((sum + (size + 4095) / 4096)); done; echo $sum)"));
  const auto results_after = [&](std::string_view fault, std::string_view bound) {
    Succeed(Format("rm -rf store; cp -r whole store; {} granary cache gc --cache store {}", fault,
                   bound));
    return ResultsIn("store");
  };
  const std::string full = WithFault("small", "store", blocks);
  EXPECT_EQ(results_after(full, ""), ResultsIn("whole"));
  const int wanted = results_after("", "--cache-size 100K");
  ASSERT_THAT(wanted, testing::AllOf(testing::Gt(0), testing::Lt(ResultsIn("whole"))));
  EXPECT_EQ(results_after(full, "--cache-size 100K"), wanted);
  ExpectHealthyStore(0);

  // This disk takes nothing, whatever is deleted.
  const std::string overfull = WithFault("full", "store", 0);
  EXPECT_EQ(results_after(overfull, ""), ResultsIn("whole"));
  EXPECT_EQ(results_after(overfull, "--cache-size 100K"), 0);
  ExpectHealthyStore(0);
}

TEST_F(FaultsTest, AGcThatIsKilledLosesNothing) {
  FillStore();
  const int results = ResultsIn("whole");
  for (int after = 0; !HasFailure(); after += QuickOrLong(4, 1)) {
    SCOPED_TRACE(after);
    const Ended ended =
        Shell(Format("rm -rf store; cp -r whole store; {} granary cache gc --cache store",
                     WithFault("kill", "store", after)));
    if (ended.status == 0) break;
    ASSERT_EQ(ended.status, kKilled);
    EXPECT_THAT(Shell(CompileCommand(0, "out", "--cache store")).out, HasSubstr(" 0 compiled"));
    EXPECT_EQ(ResultsIn("store"), results);
  }
}

TEST_F(FaultsTest, TheBuildThatFindsABadBlockRefillsItAndLosesNoMore) {
  Succeed(CompileCommand(0, "out", "--cache store") + "; granary cache gc --cache store");
  const int results = ResultsIn("store");
  // The largest blob is the link's, which every build reads.
  Succeed(R"(file=$(echo store/rocksdb/*.sst)
             printf damage | dd of=$file bs=1 seek=$(($(wc -c <$file) / 2)) conv=notrunc status=none)");
  const std::string warning = ExpectRightBuild(0);
  EXPECT_THAT(warning, MatchesRegex(kOneWarning));
  EXPECT_EQ(std::stoi(warning.substr(warning.find("repaired; ") + 10)), results - 1);
  ExpectHealthyStore(0);
}

TEST_F(FaultsTest, AnOutputFolderWhoseDiskFillsUpKeepsItsEarlierFiles) {
  ExpectRightBuild(0);
  for (int after = 0;; ++after) {
    const Ended ended = Shell(Format("{} {}", WithFault("full", "out", after), CompileCommand(1)));
    if (ended.status == 0) {
      EXPECT_GT(after, 5);
      break;
    }
    ASSERT_THAT(ended.err, MatchesRegex("granary: error: [^\n]*out/[^\n]*No space left[^\n]*\n"));
    ASSERT_THAT(Differences(right_[0], FilesIn("out")), IsEmpty()) << after;
  }
  EXPECT_THAT(Differences(right_[1], FilesIn("out")), IsEmpty());
}

TEST_F(FaultsTest, AReadOnlyStoreStillAnswers) {
  ExpectRightBuild(0);
  const std::string checksums = "find store -type f | sort | xargs cksum";
  const std::string before = Succeed(checksums);
  const std::string read_only = WithFault("read-only", "store", 0);
  EXPECT_THAT(Succeed(Format("{} {}", read_only, CompileCommand(0))), HasSubstr(" 0 compiled"));
  EXPECT_THAT(ExpectRightBuild(1, read_only), MatchesRegex(kOneWarning));
  EXPECT_EQ(Succeed(checksums), before);
}

TEST_F(FaultsTest, FlippedBytesInAnyFileHealWithOneWarning) {
  for (const int model : {0, 1, 0}) ExpectRightBuild(model);
  Succeed("mv store healthy");
  std::set<fs::path> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder_ / "healthy")) {
    if (entry.is_regular_file() && entry.file_size() > 0)
      files.insert(entry.path().lexically_relative(folder_ / "healthy"));
  }
  int healed = 0;
  for (int round = 0; round < QuickOrLong(1, 20) && !HasFailure(); ++round) {
    for (const fs::path& file : files) {
      Succeed("rm -rf store; cp -r healthy store");
      std::string bytes(Ok(MapFile(folder_ / "store" / file)).view);
      for (int flips = 1 + Below(3); flips > 0; --flips)
        bytes[Below(bytes.size())] ^= 1 + Below(255);
      Ok(WriteFile(folder_ / "store" / file, bytes));
      SCOPED_TRACE(Format("{} in round {}", file.string(), round));

      std::string warnings;
      for (const int model : {0, 1, 2}) warnings += ExpectRightBuild(model);
      // No build reads every byte.
      warnings += Shell("granary cache gc --cache store").err;
      EXPECT_THAT(warnings, AnyOf("", MatchesRegex("granary: [^\n]*has been repaired[^\n]*\n")));
      healed += !warnings.empty();
      ExpectHealthyStore(0);
      Succeed("granary report --cache store 2>&1");
    }
  }
  EXPECT_GT(healed, 2);
}

TEST_F(FaultsTest, OfManyBuildsThatMeetOneDamageOneHealsIt) {
  ExpectRightBuild(0);
  const Ended ended = Shell(Format(R"(echo nonsense >store/rocksdb/CURRENT
                                      seq 8 | xargs -P8 -I@ {})",
                                   CompileCommand(0, "out@")));
  EXPECT_THAT(ended.err, MatchesRegex(kOneWarning));
  ExpectHealthyStore(0);
}

TEST_F(FaultsTest, ManyBuildsOnOneStoreWhileItEvicts) {
  std::vector<int> models(QuickOrLong(48, 640));
  std::string commands;
  for (size_t build = 0; build < models.size(); ++build) {
    models[build] = Below(kModels);
    commands += CompileCommand(models[build], Format("out{}", build)) + "\n";
  }
  Ok(WriteFile(folder_ / "builds", commands));
  const Ended ended = Shell(R"(xargs -P32 -d '\n' -n1 sh -c <builds)");
  EXPECT_EQ(ended.status, 0);
  // On a machine that is busy enough, a build stops waiting for the store.
  EXPECT_THAT(ended.err, MatchesRegex("(granary: warning: [^\n]*still locked[^\n]*\n)*"));
  for (size_t build = 0; build < models.size(); ++build)
    EXPECT_THAT(Differences(right_[models[build]], FilesIn(Format("out{}", build))), IsEmpty());

  for (const int model : std::set(std::from_range, models))
    Succeed(CompileCommand(model, "out", "--cache unbounded"));
  EXPECT_LT(ResultsIn("store"), ResultsIn("unbounded"));
  ExpectHealthyStore(0);
}

}  // namespace
}  // namespace granary
