#include "cache/exclusive_store.h"

#include <sys/resource.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "cache/local_store.h"
#include "cache/testing.h"
#include "support/testing.h"

namespace granary {
namespace {

using testing::HasSubstr;

class ExclusiveStoreTest : public testing::Test {
 protected:
  std::unique_ptr<ExclusiveStore> Open() const {
    return Ok(ExclusiveStore::Open(options_, [](std::string_view warning) { FAIL() << warning; }));
  }

  static void Write(ExclusiveStore& store, int number) {
    const CacheEntry entry = NumberedEntry(number);
    Ok(store.Write({&entry, 1}));
  }

  static bool Holds(ExclusiveStore& store, int number) {
    const auto found = store.Read(NumberedKey(number).digest);
    EXPECT_TRUE(!found || found->bytes == NumberedEntry(number).result.bytes);
    return found.has_value();
  }

  StoreOptions options_{NewTestFolder(), 10 * (1000 + kBytesPerResult),
                        std::chrono::milliseconds(20)};
};

TEST_F(ExclusiveStoreTest, SharesItsRowsWithTheLocalStoreButNotItsLock) {
  LocalStore local(options_);
  Ok(local.Write(std::array{NumberedEntry(1)}));
  {
    const auto held = Open();
    EXPECT_TRUE(Holds(*held, 1));
    Write(*held, 2);
    EXPECT_EQ(held->SizeOf(NumberedKey(2).digest), 1000);
    EXPECT_THAT(MessageOf(local.LookUp(std::array{NumberedKey(2)})), HasSubstr("lock"));
  }
  EXPECT_TRUE(Ok(local.LookUp(std::array{NumberedKey(2)})).front());
}

TEST_F(ExclusiveStoreTest, HealsADamagedFormatAndSaysSoOnce) {
  Write(*Open(), 1);
  std::filesystem::resize_file(options_.folder / "format", 0);
  std::vector<std::string> warnings;
  Ok(ExclusiveStore::Open(options_,
                          [&](std::string_view warning) { warnings.emplace_back(warning); }));
  EXPECT_THAT(warnings, testing::ElementsAre(HasSubstr("has been repaired")));
  EXPECT_TRUE(Holds(*Open(), 1));
}

TEST_F(ExclusiveStoreTest, RepairsABadBlockWhileItServesAndKeepsWhatIsOnlyInItsLog) {
  options_.max_bytes *= 1000;
  {
    const auto store = Open();
    for (int number = 0; number < 100; ++number) Write(*store, number);
  }
  FlipByte(LargestSstFile(options_.folder), 20'000);
  std::vector<std::string> warnings;
  const auto store = Ok(ExclusiveStore::Open(
      options_, [&](std::string_view warning) { warnings.emplace_back(warning); }));
  Write(*store, 100);
  std::atomic<int> refilled = 0;
  {
    std::vector<std::jthread> threads;
    for (int first = 0; first < 4; ++first) {
      threads.emplace_back([&, first] {
        for (int number = first; number < 100; number += 4) {
          if (Holds(*store, number)) continue;
          Write(*store, number);
          ++refilled;
        }
      });
    }
  }
  EXPECT_THAT(refilled.load(), testing::AllOf(testing::Ge(1), testing::Le(5)));
  EXPECT_THAT(warnings, testing::ElementsAre(HasSubstr("has been repaired")));
  for (int number = 0; number <= 100; ++number) EXPECT_TRUE(Holds(*store, number)) << number;
}

TEST_F(ExclusiveStoreTest, TakesWritesAgainOnceItsDiskDoes) {
  const auto store = Ok(ExclusiveStore::Open(options_, {}));
  Write(*store, 1);
  std::signal(SIGXFSZ, SIG_IGN);
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit nothing{0, limit.rlim_max};

  // Under this limit the test cannot print either.
  setrlimit(RLIMIT_FSIZE, &nothing);
  const Status first = store->Write(std::array{NumberedEntry(2)});
  const Status second = store->Write(std::array{NumberedEntry(2)});
  const bool still_answers = Holds(*store, 1);
  setrlimit(RLIMIT_FSIZE, &limit);

  EXPECT_FALSE(first);
  EXPECT_FALSE(second);
  EXPECT_TRUE(still_answers);
  Write(*store, 3);
  EXPECT_TRUE(Holds(*store, 1));
  EXPECT_TRUE(Holds(*store, 3));
}

TEST_F(ExclusiveStoreTest, EvictsWhatWasLeastRecentlyUsed) {
  const auto store = Open();
  for (int number = 0; number < 30; ++number) {
    Write(*store, number);
    EXPECT_TRUE(store->SizeOf(NumberedKey(0).digest)) << number;
    EXPECT_LE(Ok(store->Stats()).bytes, options_.max_bytes);
  }
  EXPECT_FALSE(Holds(*store, 1));
  EXPECT_TRUE(Holds(*store, 29));
}

TEST_F(ExclusiveStoreTest, ReadersBesideWritersAndEvictionGetWholeResults) {
  const auto store = Open();
  std::vector<std::jthread> threads;
  for (int seed = 0; seed < 4; ++seed) {
    threads.emplace_back([&, seed] {
      std::mt19937 random(seed);
      for (int turn = 0; turn < 500; ++turn) {
        if (const int number = random() % 20; !Holds(*store, number)) Write(*store, number);
      }
    });
  }
}

}  // namespace
}  // namespace granary
