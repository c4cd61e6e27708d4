#include "compiler/tune/cost/cost_model.h"

#include <algorithm>
#include <random>

#include "compiler/tune/cost/boosted_trees.h"
#include "compiler/tune/cost/plug_in.h"
#include "support/file.h"
#include "support/testing.h"

namespace granary {
namespace {

using testing::HasSubstr;

std::unique_ptr<CostModel> TreesProgram() { return Ok(StartPlugIn("tools/trees/granary-trees")); }

// Only the second feature counts.
std::vector<Measured> Examples(uint32_t seed) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<float> any;
  std::vector<Measured> examples;
  for (int i = 0; i < 200; ++i) {
    const Features features{any(random), any(random), any(random)};
    examples.push_back({"kernel", features, features[1]});
  }
  return examples;
}

const std::vector<Features> kRising{{0.9F, 0.1F, 0.5F}, {0.2F, 0.5F, 0.5F}, {0.5F, 0.9F, 0.1F}};

TEST(BoostedTrees, PredictTheSameAfterASaveAndALoadInAnotherProcess) {
  const auto trained = MakeBoostedTrees();
  EXPECT_THAT(Ok(trained->Predict(kRising)), testing::Each(0));
  Ok(trained->Update(Examples(1)));
  const std::filesystem::path path = NewTestFolder() / "model";
  Ok(SaveCostModel(*trained, "trees", path));
  const std::vector<double> scores = Ok(trained->Predict(kRising));
  EXPECT_LT(scores[0], scores[1]);
  EXPECT_LT(scores[1], scores[2]);

  const auto loaded = TreesProgram();
  Ok(LoadCostModel(*loaded, "trees", path));
  EXPECT_EQ(Ok(loaded->Predict(kRising)), scores);
}

TEST(BoostedTrees, KeepWhatWasLoadedWhileTheyLearn) {
  const auto model = TreesProgram();
  Ok(model->Update(Examples(1)));
  const std::vector<double> before = Ok(model->Predict(kRising));
  Ok(model->Load(Ok(model->Save())));
  Ok(model->Update(std::span<const Measured>(Examples(2)).first(1)));
  const std::vector<double> scores = Ok(model->Predict(kRising));
  EXPECT_NE(scores, before);
  EXPECT_NEAR(scores[2] - scores[0], before[2] - before[0], 1e-5) << "one example only shifts them";
}

TEST(SavedCostModel, IsRefusedUnlessItSuits) {
  const std::filesystem::path path = NewTestFolder() / "model";
  const auto message_for = [&](std::string_view text) {
    Ok(WriteFile(path, text));
    return MessageOf(LoadCostModel(*TreesProgram(), "trees", path));
  };
  EXPECT_THAT(message_for("[1"), HasSubstr("no saved cost model"));
  EXPECT_THAT(message_for(R"({"feature_version": 99, "cost_model": "trees", "state": ""})"),
              HasSubstr("features of version 99"));
  EXPECT_THAT(message_for(R"({"feature_version": 1, "cost_model": "mine", "state": ""})"),
              HasSubstr("by the cost model 'mine'"));
  EXPECT_THAT(message_for(R"({"feature_version": 1, "cost_model": "trees", "state": "{x"})"),
              HasSubstr("XGBoost"));
}

TEST(PlugIn, ThatMisbehavesGetsAClearMessage) {
  const auto message_for = [](std::string_view script, int timeout = 60) {
    const std::filesystem::path path = NewTestFolder() / "plug-in";
    Ok(WriteFile(path, Format("#!/bin/sh\nread -r request\n{}\n", script)));
    std::filesystem::permissions(path, std::filesystem::perms::owner_all);
    return MessageOf(Ok(StartPlugIn(path, std::chrono::seconds(timeout)))->Predict(kRising));
  };
  EXPECT_EQ(message_for(R"(echo '{"scores": [1, 2.5, -3]}')"), "(no error)");
  EXPECT_THAT(message_for("exit 3"), HasSubstr("plug-in exited with status 3"));
  EXPECT_THAT(message_for("echo hello"), HasSubstr("'hello', which is not one JSON object"));
  EXPECT_THAT(message_for(R"(echo '{"scores": [1, 2]}')"), HasSubstr("without 3 numbers"));
  EXPECT_THAT(message_for(R"(echo '{"scores": [1, 2, null]}')"), HasSubstr("without 3 numbers"));
  EXPECT_THAT(message_for(R"(echo '{"error": "no memory"}')"), HasSubstr("no memory"));
  EXPECT_THAT(message_for("read -r more", 1), HasSubstr("does not answer"));
  EXPECT_THAT(MessageOf(StartPlugIn("./missing")), HasSubstr("cannot start ./missing"));
}

}  // namespace
}  // namespace granary
