#include "cache/local_store.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <random>

#include "cache/database.h"
#include "cache/store_folder.h"
#include "cache/testing.h"
#include "support/file.h"
#include "support/testing.h"

namespace granary {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

constexpr uint64_t kEntryBytes = 1000 + kBytesPerResult;

Status Write(LocalStore& store, int first, int end) {
  std::vector<CacheEntry> entries;
  entries.reserve(end - first);
  for (int number = first; number < end; ++number) entries.push_back(NumberedEntry(number));
  return store.Write(entries);
}

// Those of the numbers that hit. A wrong answer fails the test.
Result<std::vector<int>> Hits(LocalStore& store, int first, int end) {
  std::vector<SizedDigest> keys;
  keys.reserve(end - first);
  for (int number = first; number < end; ++number) keys.push_back(NumberedKey(number));
  const auto answers = GRANARY_TRY(store.LookUp(keys));
  std::vector<int> hits;
  for (int number = first; number < end; ++number) {
    const auto& answer = answers.at(number - first);
    if (!answer) continue;
    const CachedResult expected = NumberedEntry(number).result;
    EXPECT_TRUE(answer->bytes == expected.bytes && answer->seconds == expected.seconds) << number;
    hits.push_back(number);
  }
  return hits;
}

// Every file under the folder, by its path from there.
std::map<std::string, std::string> Files(const fs::path& folder) {
  std::map<std::string, std::string> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (!entry.is_regular_file()) continue;
    files[entry.path().lexically_relative(folder)] = Ok(MapFile(entry)).view;
  }
  return files;
}

uint64_t BytesOnDisk(const fs::path& folder) {
  uint64_t bytes = 0;
  for (const auto& [name, contents] : Files(folder)) bytes += contents.size();
  return bytes;
}

class Store : public testing::Test {
 protected:
  // Runs a script, in which $W starts another writer on the store. Returns whether it succeeded.
  bool Shell(std::string_view script) const {
    return std::system(Format("W='cache/test_writer {}'; {}", folder_.string(), script).c_str()) ==
           0;
  }

  LocalStore BoundedTo(uint64_t max_bytes) const { return LocalStore({folder_, max_bytes}); }

  // A copy of the store, whose warnings are noted.
  LocalStore CopyTo(const fs::path& folder) {
    fs::copy(folder_, folder, fs::copy_options::recursive);
    warnings_.clear();
    return LocalStore({.folder = folder}, note_);
  }

  std::vector<std::string> warnings_;
  const StoreWarning note_ = [this](std::string_view text) { warnings_.emplace_back(text); };
  const fs::path folder_ = NewTestFolder() / "new/store";
  LocalStore store_{{.folder = folder_}, note_};
};

TEST_F(Store, ReadingCreatesNothing) {
  EXPECT_THAT(Ok(Hits(store_, 0, 3)), IsEmpty());
  EXPECT_EQ(Ok(store_.Stats()).results, 0);
  Ok(store_.Verify());
  EXPECT_FALSE(fs::exists(folder_));
}

TEST_F(Store, AnswersEachKeyInOrder) {
  Ok(Write(store_, 1, 3));
  Ok(Write(store_, 4, 5));
  EXPECT_THAT(Ok(Hits(store_, 0, 6)), ElementsAre(1, 2, 4));
}

TEST_F(Store, AWriteReplacesAResultEvenWithAnEmptyOne) {
  Ok(Write(store_, 0, 1));
  Ok(store_.Write(std::array{CacheEntry{NumberedKey(0), {"", 7}}}));
  const CachedResult result = Ok(store_.LookUp(std::array{NumberedKey(0)}))[0].value();
  EXPECT_EQ(result.bytes, "");
  EXPECT_EQ(result.seconds, 7);
  Ok(store_.CollectGarbage());
  EXPECT_EQ(Ok(store_.Stats()).bytes, kBytesPerResult);
}

TEST_F(Store, EqualResultsShareABlobThatOutlivesOneOfThem) {
  Ok(store_.Write(std::array{CacheEntry{NumberedKey(9), NumberedEntry(0).result}}));
  Ok(Write(store_, 0, 1));
  const StoreStats stats = Ok(store_.Stats());
  EXPECT_EQ(stats.results, 2);
  EXPECT_EQ(stats.blobs, 1);
  EXPECT_EQ(stats.bytes, kEntryBytes + kBytesPerResult);

  Ok(BoundedTo(kEntryBytes).CollectGarbage());
  EXPECT_THAT(Ok(Hits(store_, 0, 10)), ElementsAre(0));
}

TEST_F(Store, EvictsTheLeastRecentlyUsedAsAPlainListWould) {
  LocalStore store = BoundedTo(10 * kEntryBytes);
  std::mt19937 random(1);
  std::vector<int> oldest_first;
  for (int step = 0; step < 150; ++step) {
    const int number = static_cast<int>(random() % 16);
    const bool is_held = std::erase(oldest_first, number) > 0;
    ASSERT_THAT(Ok(Hits(store, number, number + 1)), SizeIs(is_held ? 1 : 0)) << step;
    if (!is_held) Ok(Write(store, number, number + 1));
    oldest_first.push_back(number);
    if (oldest_first.size() > 10) oldest_first.erase(oldest_first.begin(), oldest_first.end() - 9);
    ASSERT_EQ(Ok(store.Stats()).bytes, oldest_first.size() * kEntryBytes);
  }
}

TEST_F(Store, AResultOverTheBoundDisplacesNothing) {
  LocalStore store = BoundedTo(10 * kEntryBytes);
  Ok(Write(store, 0, 2));
  Ok(store.Write(std::array{NumberedEntry(2, 20 * kEntryBytes)}));
  EXPECT_THAT(Ok(Hits(store, 0, 3)), ElementsAre(0, 1));
}

TEST_F(Store, CollectingGarbageGivesTheRoomBack) {
  Ok(Write(store_, 0, 1000));
  ASSERT_GT(BytesOnDisk(folder_), 1'000'000);
  Ok(BoundedTo(2 * kEntryBytes).CollectGarbage());
  EXPECT_THAT(Ok(Hits(store_, 0, 1000)), ElementsAre(998, 999));
  EXPECT_LT(BytesOnDisk(folder_), 50'000);
}

TEST_F(Store, FilesDoNotPileUp) {
  for (int number = 0; number < 100; ++number) {
    Ok(Write(store_, number, number + 1));
    Ok(store_.Write({}));
    ASSERT_THAT(Files(folder_), SizeIs(testing::Le(16)));
  }
}

TEST_F(Store, LookupsLeaveTheDatabaseAloneAndTheirLogBounded) {
  Ok(Write(store_, 0, 500));
  const auto before = Files(folder_ / "rocksdb");
  Ok(Hits(store_, 0, 500));
  EXPECT_TRUE(Files(folder_ / "rocksdb") == before);
  for (int i = 0; i < 20; ++i) Ok(Hits(store_, 0, 500));
  EXPECT_LE(fs::file_size(folder_ / "uses"), 256 * 1024);
}

TEST_F(Store, ABlobThatFailsItsDigestIsAMissUntilWrittenAgain) {
  Ok(Write(store_, 0, 3));
  {
    Database database;
    Ok(database.OpenToWrite(folder_ / "rocksdb"));
    for (const int number : {0, 1}) {
      const auto digest = Sha256(NumberedEntry(number).result.bytes).bytes;
      database.Put("b" + std::string(digest.begin(), digest.end()), "other bytes");
    }
    Ok(database.Commit());
    Ok(database.Save());
  }
  EXPECT_THAT(Ok(Hits(store_, 0, 3)), ElementsAre(2));
  EXPECT_THAT(MessageOf(store_.Verify()), HasSubstr("2 of its results"));
  Ok(Write(store_, 0, 1));
  EXPECT_THAT(Ok(Hits(store_, 0, 3)), ElementsAre(0, 2));

  Ok(store_.CollectGarbage());
  Ok(store_.Verify());
  EXPECT_EQ(Ok(store_.Stats()).blobs, 2);
}

TEST_F(Store, RecoversFromDamageToAnyFile) {
  Ok(Write(store_, 0, 10));
  Ok(Write(store_, 10, 20));
  Ok(Hits(store_, 0, 20));
  for (const auto& [name, contents] : Files(folder_)) {
    std::string flipped = contents + "x";
    flipped[flipped.size() / 2] ^= 1;
    const std::vector<std::optional<std::string>> damages = {
        std::nullopt, "", contents.substr(0, contents.size() / 2), flipped};
    for (size_t i = 0; i < damages.size(); ++i) {
      if (name == "format" && !damages[i]) continue;  // Then it may be someone else's folder.
      SCOPED_TRACE(Format("{}, damage {}", name, i));
      const fs::path copy = NewTestFolder();
      LocalStore store = CopyTo(copy);
      fs::remove(copy / name);
      if (damages[i]) Ok(WriteFile(copy / name, *damages[i]));

      // Only the damaged file's rows go. To RocksDB, half a manifest is a write that never ended.
      const bool loses_a_write = name.ends_with(".sst") || (name.contains("MANIFEST") && i >= 2);
      EXPECT_GE(Ok(Hits(store, 0, 20)).size(), loses_a_write ? 10 : 20);
      ASSERT_EQ(MessageOf(Write(store, 0, 20)), "(no error)");
      EXPECT_THAT(Ok(Hits(store, 0, 20)), SizeIs(20));
      EXPECT_THAT(warnings_, testing::AnyOf(IsEmpty(), ElementsAre(HasSubstr("been repaired"))));
    }
  }
}

TEST_F(Store, BadBlocksLoseOnlyTheirOwnRows) {
  // With small blobs, damage is as likely in one table as in another.
  constexpr int kResults = 3000;
  constexpr size_t kMostRowsInABlock = 120;
  std::vector<CacheEntry> entries;
  std::vector<SizedDigest> keys;
  for (int number = 0; number < kResults; ++number)
    keys.push_back(entries.emplace_back(NumberedEntry(number, 50)).key);
  Ok(store_.Write(entries));
  std::mt19937 random(1);
  for (int round = 0; round < 12; ++round) {
    const fs::path copy = NewTestFolder();
    LocalStore store = CopyTo(copy);
    const fs::path file = LargestSstFile(copy);
    const size_t blocks = 1 + (round % 4);
    // The index is at the end.
    for (size_t i = 0; i < blocks; ++i)
      FlipByte(file, round == 0 ? 0 : random() % (fs::file_size(file) * 9 / 10));
    EXPECT_FALSE(store.Verify() && store.Stats());

    Ok(store.LookUp(keys));
    // A lookup does not read the sizes, but a write that evicts does.
    Ok(LocalStore({copy, kResults * (50 + kBytesPerResult) * 2}, note_)
           .Write(std::array{NumberedEntry(kResults, size_t{2} << 20)}));
    EXPECT_THAT(warnings_, ElementsAre(HasSubstr("has been repaired")));
    const auto answers = Ok(store.LookUp(keys));
    size_t lost = 0;
    for (int number = 0; number < kResults; ++number) {
      lost += !answers[number];
      EXPECT_TRUE(!answers[number] || answers[number]->bytes == entries[number].result.bytes);
    }
    EXPECT_LE(lost, blocks * kMostRowsInABlock) << round;
    EXPECT_EQ(Ok(store.Stats()).bytes, (kResults - lost) * (50 + kBytesPerResult));
    Ok(store.Verify());
  }
}

TEST_F(Store, ARepairBringsBackNothingThatWasReplacedOrEvicted) {
  Ok(store_.Write(std::array{NumberedEntry(0), CacheEntry{NumberedKey(1), {"wrong"}}}));
  LocalStore bounded = BoundedTo(3 * kEntryBytes);
  Ok(Write(bounded, 1, 4));
  ASSERT_THAT(Ok(Hits(store_, 0, 4)), ElementsAre(2, 3));
  Ok(store_.Write(std::array{CacheEntry{NumberedKey(4), {"wrong"}}}));
  Ok(Write(store_, 4, 5));
  fs::remove(folder_ / "rocksdb/CURRENT");
  EXPECT_THAT(Ok(Hits(store_, 0, 5)), ElementsAre(2, 3, 4));
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("3 results are kept")));
}

TEST_F(Store, CollectingGarbageKeepsAStoreOfManyFilesWhole) {
  for (int number = 0; number < 6; ++number)
    Ok(store_.Write(
        std::array{NumberedEntry(100 + number, size_t{3} << 20), NumberedEntry(number)}));
  const StoreStats before = Ok(store_.Stats());
  Ok(store_.CollectGarbage());
  Ok(store_.Verify());
  EXPECT_EQ(Ok(store_.Stats()).bytes, before.bytes);
  EXPECT_THAT(Ok(Hits(store_, 0, 6)), SizeIs(6));
  EXPECT_THAT(warnings_, IsEmpty());
}

TEST_F(Store, NoFlippedBitPassesForAnotherFormat) {
  Ok(Write(store_, 0, 1));
  const std::string format = Files(folder_).at("format");
  for (size_t bit = 0; bit < 8 * format.size(); ++bit) {
    std::string flipped = format;
    flipped[bit / 8] ^= 1 << (bit % 8);
    Ok(WriteFile(folder_ / "format", flipped));
    ASSERT_THAT(Ok(Hits(store_, 0, 1)), ElementsAre(0)) << flipped;
    ASSERT_THAT(warnings_, SizeIs(bit + 1));
    ASSERT_EQ(Files(folder_).at("format"), format);
  }
}

TEST_F(Store, VerifyReportsDamageAndChangesNothing) {
  Ok(Write(store_, 0, 1));
  Ok(WriteFile(folder_ / "rocksdb/CURRENT", "nonsense"));
  const auto before = Files(folder_);
  EXPECT_THAT(MessageOf(store_.Verify()), HasSubstr("it is damaged"));
  EXPECT_TRUE(Files(folder_) == before);
}

TEST_F(Store, AnotherFormatIsRefusedAndLeftUntouched) {
  Ok(Write(store_, 0, 1));
  Ok(WriteFile(folder_ / "format", "granary store 2\ngranary store 2\n"));
  const auto before = Files(folder_);
  EXPECT_THAT(MessageOf(Hits(store_, 0, 1)), HasSubstr("a newer granary"));
  EXPECT_THAT(MessageOf(Write(store_, 0, 1)), HasSubstr("a newer granary"));
  EXPECT_THAT(MessageOf(store_.CollectGarbage()), HasSubstr(folder_.string()));
  EXPECT_TRUE(Files(folder_) == before);
}

TEST_F(Store, SomeoneElsesFilesAreLeftUntouched) {
  fs::create_directories(folder_ / "rocksdb");
  Ok(WriteFile(folder_ / "rocksdb/CURRENT", "not ours"));
  EXPECT_THAT(MessageOf(Write(store_, 0, 1)), HasSubstr("may not be a store"));
  EXPECT_THAT(Files(folder_), SizeIs(1));

  LocalStore in_a_file({.folder = folder_ / "rocksdb/CURRENT"});
  EXPECT_THAT(MessageOf(Write(in_a_file, 0, 1)), HasSubstr("cannot create the folder"));
}

TEST_F(Store, GivesUpOnALockThatIsNeverReleased) {
  Ok(Write(store_, 0, 1));
  LocalStore store({.folder = folder_, .lock_timeout = std::chrono::milliseconds(10)});
  {
    const Descriptor reader = Ok(LockFile(folder_ / "lock", LockMode::kShared, {}));
    EXPECT_THAT(Ok(Hits(store, 0, 1)), ElementsAre(0));
    EXPECT_THAT(MessageOf(Write(store, 1, 2)), HasSubstr("still locked"));
  }
  const Descriptor writer = Ok(LockFile(folder_ / "lock", LockMode::kExclusive, {}));
  EXPECT_THAT(MessageOf(Hits(store, 0, 1)), HasSubstr("still locked"));
}

TEST_F(Store, ManyProcessesCreateAndShareIt) {
  ASSERT_TRUE(Shell("seq 0 10 70 | xargs -P8 -I@ sh -c \"$W @ \\$((@ + 20))\""));
  EXPECT_THAT(Ok(Hits(store_, 0, 100)), SizeIs(90));
  Ok(store_.Verify());
}

TEST_F(Store, AKilledWriterLeavesWholeWritesAndNoLock) {
  for (int round = 1; round <= 8; ++round) {
    const int first = round * 1000;
    ASSERT_FALSE(Shell(Format("timeout -s KILL 0.0{}9 $W {} 9999999", round, first)));
    EXPECT_EQ(Ok(Hits(store_, first, first + 200)).size() % 2, 0);
    Ok(store_.Verify());
  }
  Ok(Write(store_, 0, 1));
}

TEST_F(Store, ADiskThatRefusesWritesLosesNothing) {
  Ok(Write(store_, 0, 100));
  for (const int blocks : {0, 1, 40}) {
    EXPECT_FALSE(Shell(Format("trap '' XFSZ; ulimit -f {}; $W 100 140", blocks)));
    EXPECT_THAT(Ok(Hits(store_, 0, 100)), SizeIs(100));
  }
  Ok(Write(store_, 100, 140));
}

}  // namespace
}  // namespace granary
