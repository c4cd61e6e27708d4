#include "compiler/schedule/space/records.h"

#include <algorithm>
#include <random>
#include <ranges>
#include <thread>

#include "support/file.h"
#include "support/testing.h"

namespace granary {
namespace {

using testing::HasSubstr;

constexpr std::string_view kFile =
    "granary records 1\n"
    "0123456789abcdef0123456789abcdef x86-64-v3 1.250 2 y.columns=16,y.rows=6 \"Some CPU @ 2GHz\"\n"
    "f123456789abcdef0123456789abcdef cuda:sm_80+tf32 1.000 1 rule \"Some GPU\"\n";

TuningRecords RandomRecords(std::mt19937& random) {
  TuningRecords records;
  for (int i = 0; i < 12; ++i) {
    const RecordKey key =
        RecordKey::Of(Format("{}", random() % 10), CpuTargets()[random() % 2], {});
    records[key] = {1 + ((random() % 3) / 4.0), 2, {{"y.rows", random() % 8}}, "a CPU"};
  }
  return records;
}

TEST(Records, ReadAndPrintTheFirstFormat) {
  const TuningRecords records = Ok(ParseRecords(kFile));
  EXPECT_EQ(records.begin()->second,
            (TuningRecord{1.25, 2, {{"y.columns", 16}, {"y.rows", 6}}, "Some CPU @ 2GHz"}));
  EXPECT_EQ(Print(records), kFile);
}

TEST(Records, SurviveEditors) {
  std::string text = "\xEF\xBB\xBF";
  for (const auto line : std::views::split(kFile, '\n'))
    text += Format("  {}\t\r\n\r\n", std::string_view(line));
  const std::filesystem::path path = NewTestFolder() / "records";
  Ok(WriteFile(path, text));
  EXPECT_EQ(Print(Ok(ReadRecords(path))), kFile);
  EXPECT_TRUE(Ok(ParseRecords("")).empty());
}

TEST(Records, MergeTheSameInAnyOrderAndByJoiningFiles) {
  for (uint32_t seed = 0; seed < 50; ++seed) {
    std::mt19937 random(seed);
    const TuningRecords ours = RandomRecords(random);
    const TuningRecords theirs = RandomRecords(random);
    TuningRecords merged = ours;
    Merge(theirs, merged);
    EXPECT_EQ(Ok(ParseRecords(Print(ours) + Print(theirs))), merged);
    EXPECT_EQ(Ok(ParseRecords(Print(theirs) + Print(ours))), merged);
    for (const auto& [key, record] : ours) EXPECT_GE(merged.at(key).speedup, record.speedup);
  }
}

TEST(Records, NameADamagedLine) {
  const size_t third = kFile.find("\nf") + 1;
  for (size_t length = third + 1; length + 1 < kFile.size(); ++length)
    EXPECT_THAT(MessageOf(ParseRecords(kFile.substr(0, length))), testing::StartsWith("line 3: "));
  EXPECT_EQ(MessageOf(ParseRecords(Format("{}\n<<<<<<< HEAD\n", kFile))),
            "line 5: it does not start with a kernel's hash");
  EXPECT_THAT(MessageOf(ParseRecords(kFile.substr(third))),
              HasSubstr("line 1: tuning records start"));
}

TEST(Records, LeaveANewerFormatAsItIs) {
  const std::filesystem::path path = NewTestFolder() / "records";
  Ok(WriteFile(path, "granary records 2\nwho knows\n"));
  EXPECT_THAT(MessageOf(UpdateRecords(path, [](TuningRecords&) {})), HasSubstr("has version 2"));
  EXPECT_EQ(Ok(MapFile(path)).view, "granary records 2\nwho knows\n");
}

TEST(Records, LoseNothingToOtherWritersOrThroughALink) {
  const std::filesystem::path folder = NewTestFolder();
  Ok(WriteFile(folder / "real", ""));
  std::filesystem::create_symlink("real", folder / "link");
  std::vector<std::jthread> writers;
  for (const char* name : {"real", "link"}) {
    writers.emplace_back([&, name] {
      for (int i = 0; i < 20; ++i) {
        const RecordKey key = RecordKey::Of(name + std::to_string(i), CpuTargets().front(), {});
        Ok(UpdateRecords(folder / name, [&](TuningRecords& records) { records[key] = {}; }));
      }
    });
  }
  writers.clear();
  EXPECT_EQ(Ok(ReadRecords(folder / "real")).size(), 40);
}

}  // namespace
}  // namespace granary
