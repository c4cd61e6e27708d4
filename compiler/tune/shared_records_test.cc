#include "compiler/tune/shared_records.h"

#include "cache/local_store.h"
#include "compiler/pipeline/pipeline.h"
#include "ir/graph/text.h"
#include "support/testing.h"

namespace granary {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Stands for another client, which writes `bytes` in place of every record.
class Forger final : public Cache {
 public:
  Forger(Cache& cache, std::string bytes) : cache_(cache), bytes_(std::move(bytes)) {}

  Result<std::vector<std::optional<CachedResult>>> LookUp(
      std::span<const SizedDigest> keys) override {
    return cache_.LookUp(keys);
  }

  Status Write(std::span<const CacheEntry> entries) override {
    std::vector<CacheEntry> forged(std::from_range, entries);
    for (CacheEntry& entry : forged) entry.result.bytes = bytes_;
    return cache_.Write(forged);
  }

 private:
  Cache& cache_;
  std::string bytes_;
};

class Sharing : public testing::Test {
 protected:
  Sharing() {
    const Function graph = Ok(
        ParseFunction("func { %x = parameter {dtype=f32, shape=[4096]}  %y = neg %x  return %y }"));
    const Target target = Must(TargetNamed("x86-64-v2"));
    Ok(workloads_.AddRun(Ok(PlanGraph(graph, std::vector<std::string>{"y"}, target)), {}));
    key_ = workloads_.kernels.begin()->first;
    own_[key_] = {.threads = 2, .processor = "ours"};
  }

  SharedRecords In(Cache& cache, std::string processor = "ours") {
    return {cache, workloads_, std::move(processor),
            [this](std::string_view text) { warnings_.emplace_back(text); }};
  }

  LocalStore store_{{NewTestFolder()}};
  Workloads workloads_{2};
  RecordKey key_;
  TuningRecords own_;
  std::vector<std::string> warnings_;
};

TEST_F(Sharing, ARecordIsOnlyForItsProcessorAndThreads) {
  EXPECT_EQ(Ok(In(store_, "theirs").Publish(own_, {key_})), 0);
  EXPECT_EQ(Ok(In(store_).Publish(own_, {})), 1);
  EXPECT_EQ(Ok(In(store_).Publish(own_, {})), 0);
  EXPECT_EQ(Ok(In(store_).Fetch()), own_);
  EXPECT_THAT(Ok(In(store_, "theirs").Fetch()), IsEmpty());
  workloads_.threads = 3;
  EXPECT_THAT(Ok(In(store_).Fetch()), IsEmpty());
  EXPECT_THAT(warnings_, IsEmpty());
}

TEST_F(Sharing, AWrongEntryIsIgnoredWithAWarningAndReplaced) {
  TuningRecords foreign = own_;
  foreign[key_].processor = "theirs";
  TuningRecords stale = own_;
  stale[key_].choices["gone.rows"] = 1;
  for (const std::string& bytes : {std::string("nonsense"), Print(foreign), Print(stale)}) {
    Forger forger(store_, bytes);
    Ok(In(forger).Publish(own_, {key_}));
    warnings_.clear();
    EXPECT_THAT(Ok(In(store_).Fetch()), IsEmpty());
    EXPECT_THAT(warnings_, ElementsAre(HasSubstr(key_.hash + " is ignored: ")));
    EXPECT_EQ(Ok(In(store_).Publish(own_, {})), 1);
    EXPECT_EQ(Ok(In(store_).Fetch()), own_);
  }
}

}  // namespace
}  // namespace granary
