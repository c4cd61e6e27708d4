// The operators of ai.onnx.ml, on examples that were worked out by hand. The operator fuzzer
// compares them with ONNX Runtime, so these are mostly refusals, and what that cannot run.

#include <map>
#include <string>

#include "compiler/onnx/testing.h"
#include "support/testing.h"

namespace granary {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

using AttributeTexts = std::map<std::string, std::string>;

// Runs a node whose attributes are `usual`, but for `changes`. An empty text removes one.
std::string Ml(std::string_view x, std::string_view outputs, std::string_view op,
               const AttributeTexts& usual, AttributeTexts changes = {}) {
  changes.insert(usual.begin(), usual.end());
  std::erase_if(changes, [](const auto& change) { return change.second.empty(); });
  const std::string attributes =
      Join(changes, ", ", [](const auto& each) { return each.first + "=" + each.second; });
  return Y(21, x, Format("{} = ai.onnx.ml.{}<{}>(x)", outputs, op, attributes));
}

auto IsRefused(const std::string& cause) { return AllOf(StartsWith("refused"), HasSubstr(cause)); }

constexpr std::string_view kAroundOne = "float[4, 1] x = {0, 1, 2, nan}";

// A tree of one split at 1, whose true leaf has 10 and whose false leaf has 20.
std::string Stump(const AttributeTexts& changes, std::string_view x = kAroundOne) {
  return Ml(x, "y", "TreeEnsembleRegressor",
            {{"n_targets", "1"},
             {"nodes_treeids", "[7, 7, 7]"},
             {"nodes_nodeids", "[5, 1, 3]"},
             {"nodes_modes", R"(["BRANCH_LEQ", "LEAF", "LEAF"])"},
             {"nodes_featureids", "[0, 0, 0]"},
             {"nodes_values", "[1.0, 0.0, 0.0]"},
             {"nodes_truenodeids", "[1, 0, 0]"},
             {"nodes_falsenodeids", "[3, 0, 0]"},
             {"target_treeids", "[7, 7]"},
             {"target_nodeids", "[1, 3]"},
             {"target_ids", "[0, 0]"},
             {"target_weights", "[10.0, 20.0]"}},
            changes);
}

TEST(Trees, ModesAndMissingValues) {
  const std::map<std::string, std::string> scores{{"LEQ", "10 10 20 20"}, {"LT", "10 20 20 20"},
                                                  {"GTE", "20 10 10 20"}, {"GT", "20 20 10 20"},
                                                  {"EQ", "20 10 20 20"},  {"NEQ", "10 20 10 10"}};
  for (const auto& [mode, expected] : scores) {
    AttributeTexts changes{{"nodes_modes", Format(R"(["BRANCH_{}", "LEAF", "LEAF"])", mode)}};
    EXPECT_EQ(Stump(changes), "f32[4,1] " + expected);
    changes["nodes_missing_value_tracks_true"] = "[1, 0, 0]";
    EXPECT_EQ(Stump(changes), "f32[4,1] " + expected.substr(0, 9) + "10");
  }
}

TEST(Trees, AThresholdOfNanDoesNotMakeFeaturesMissing) {
  EXPECT_EQ(Stump({{"nodes_values", ""},
                   {"nodes_values_as_tensor", "float[3] {nan, 0, 0}"},
                   {"nodes_missing_value_tracks_true", "[1, 0, 0]"}}),
            "f32[4,1] 20 20 20 10");
}

TEST(Trees, StrictComparisonsAtZeroAndInfinity) {
  const auto scores = [](const char* mode, const char* threshold) {
    return Stump({{"nodes_modes", Format(R"(["BRANCH_{}", "LEAF", "LEAF"])", mode)},
                  {"nodes_values", ""},
                  {"nodes_values_as_tensor", Format("float[3] {{{}, 0, 0}}", threshold)}},
                 "float[4, 1] x = {-inf, -0.0, 0.0, inf}");
  };
  EXPECT_EQ(scores("LT", "0"), "f32[4,1] 10 20 20 20");
  EXPECT_EQ(scores("GT", "0"), "f32[4,1] 20 20 20 10");
  EXPECT_EQ(scores("LT", "inf"), "f32[4,1] 10 10 10 20");
  EXPECT_EQ(scores("GT", "inf"), "f32[4,1] 20 20 20 20");
}

TEST(Trees, DoubleThresholdsAreNotRoundedToTheInputsType) {
  EXPECT_EQ(
      Stump({{"nodes_values", ""}, {"nodes_values_as_tensor", "double[3] {0.999999999999, 0, 0}"}}),
      "f32[4,1] 10 20 20 20");
}

TEST(Trees, ALeafMayVoteTwiceOrNotAtAll) {
  EXPECT_EQ(Stump({{"target_nodeids", "[1, 1]"}}), "f32[4,1] 30 30 0 0");
  EXPECT_EQ(Stump({{"target_nodeids", "[1, 1]"}, {"aggregate_function", R"("MIN")"}}),
            "f32[4,1] 10 10 0 0");
}

TEST(Trees, MalformedOnesAreRefused) {
  EXPECT_THAT(Stump({{"nodes_falsenodeids", "[5, 0, 0]"}}), IsRefused("a tree has a cycle"));
  EXPECT_THAT(Stump({{"nodes_modes", R"(["BRANCH_LEQ", "BRANCH_LEQ", "LEAF"])"},
                     {"nodes_truenodeids", "[1, 5, 0]"},
                     {"nodes_falsenodeids", "[3, 3, 0]"}}),
              IsRefused("a tree has a cycle"));
  EXPECT_THAT(Stump({{"nodes_truenodeids", "[2, 0, 0]"}}), IsRefused("tree 7 has no node 2"));
  EXPECT_THAT(Stump({{"target_treeids", "[7, 8]"}}), IsRefused("tree 8 has no node 3"));
  EXPECT_THAT(Stump({{"nodes_nodeids", "[5, 1, 1]"}}), IsRefused("two nodes with id 1"));
  EXPECT_THAT(Stump({{"nodes_featureids", "[1, 0, 0]"}}), IsRefused("feature 1, which is not in"));
  EXPECT_THAT(Stump({{"nodes_featureids", "[-1, 0, 0]"}}), IsRefused("feature -1"));
  EXPECT_THAT(Stump({{"target_ids", "[0, 1]"}}), IsRefused("target 1, which is not in [0, 1)"));
  EXPECT_THAT(Stump({{"n_targets", "-1"}}), IsRefused("-1 targets"));
  EXPECT_THAT(Stump({{"nodes_values", "[1.0]"}}), IsRefused("'nodes_values' has 1 elements"));
  EXPECT_THAT(Stump({{"base_values", "[1.0, 2.0]"}}), IsRefused("2 base_values"));
  EXPECT_THAT(Stump({{"nodes_modes", R"(["BRANCH", "LEAF", "LEAF"])"}}), IsRefused("'BRANCH'"));
}

TEST(Trees, ATransformThatOnnxRuntimeWouldSkipIsRefused) {
  EXPECT_THAT(Stump({{"post_transform", R"("LOGISTIC")"}}),
              IsRefused("LOGISTIC is not supported for a single score"));
}

// Node 0 tests for a set, and both trees share node 1, which tests x < 2.
std::string Ensemble(const AttributeTexts& changes, std::string_view x = kAroundOne) {
  return Ml(x, "y", "TreeEnsemble",
            {{"n_targets", "2"},
             {"tree_roots", "[0, 1]"},
             {"nodes_modes", "uint8[2] {6, 1}"},
             {"nodes_featureids", "[0, 0]"},
             {"nodes_splits", "float[2] {0, 2}"},
             {"membership_values", "float[5] {2, -0.5, 7, 0, nan}"},
             {"nodes_trueleafs", "[1, 1]"},
             {"nodes_truenodeids", "[0, 1]"},
             {"nodes_falseleafs", "[0, 1]"},
             {"nodes_falsenodeids", "[1, 2]"},
             {"leaf_targetids", "[0, 1, 1]"},
             {"leaf_weights", "float[3] {1, 10, 100}"}},
            changes);
}

TEST(TreeEnsemble, SetsAndSharedNodes) {
  EXPECT_EQ(Ensemble({}), "f32[4,2] 1 10 0 20 1 100 0 200");
  EXPECT_EQ(Ensemble({{"nodes_missing_value_tracks_true", "[1, 0]"}}),
            "f32[4,2] 1 10 0 20 1 100 1 100");
  EXPECT_EQ(Ensemble({{"membership_values", "float[1] {nan}"}}), "f32[4,2] 0 20 0 20 0 200 0 200");
  // These are the bits of -0.5 and 1.
  EXPECT_EQ(Ensemble({}, "float16[2, 1] x = {47104, 15360}"), "f16[2,2] 1 10 0 20");
}

TEST(TreeEnsemble, TransformsAreNumberedAsInTheSpecification) {
  constexpr std::string_view kZero = "float[1, 1] x = {0}";
  const auto scores = [&](const char* transform) {
    return Ensemble({{"post_transform", transform}, {"leaf_weights", "float[3] {0, 1, 0}"}}, kZero);
  };
  EXPECT_EQ(scores("1"), "f32[1,2] 0.2689 0.7311");
  EXPECT_EQ(scores("2"), "f32[1,2] 0.5 0.7311");
}

TEST(TreeEnsemble, MalformedOnesAreRefused) {
  EXPECT_THAT(Ensemble({{"tree_roots", "[2]"}}), IsRefused("node 2, which is not in [0, 2)"));
  EXPECT_THAT(Ensemble({{"nodes_truenodeids", "[3, 1]"}}), IsRefused("leaf 3"));
  EXPECT_THAT(Ensemble({{"nodes_falsenodeids", "[0, 2]"}}), IsRefused("a tree has a cycle"));
  EXPECT_THAT(Ensemble({{"nodes_modes", "uint8[2] {6, 6}"}}), IsRefused("too few sets"));
  EXPECT_THAT(Ensemble({{"nodes_modes", "uint8[2] {1, 1}"}}), IsRefused("too many sets"));
  EXPECT_THAT(Ensemble({{"nodes_modes", "uint8[2] {6, 7}"}}), IsRefused("mode 7"));
}

std::string TreeClassifier(std::string_view outputs, const AttributeTexts& changes) {
  return Ml("float[2, 1] x = {0, 2}", outputs, "TreeEnsembleClassifier",
            {{"classlabels_int64s", "[4, 9]"},
             {"nodes_treeids", "[0, 0, 0]"},
             {"nodes_nodeids", "[0, 1, 2]"},
             {"nodes_modes", R"(["BRANCH_LEQ", "LEAF", "LEAF"])"},
             {"nodes_featureids", "[0, 0, 0]"},
             {"nodes_values", "[1.0, 0.0, 0.0]"},
             {"nodes_truenodeids", "[1, 0, 0]"},
             {"nodes_falsenodeids", "[2, 0, 0]"},
             {"class_treeids", "[0, 0]"},
             {"class_nodeids", "[1, 2]"},
             {"class_ids", "[0, 0]"},
             {"class_weights", "[0.25, 0.75]"}},
            changes);
}

TEST(TreeEnsembleClassifier, OneScoreIsAProbabilityUnlessAWeightIsNegative) {
  EXPECT_EQ(TreeClassifier("y, scores", {}), "i64[2] 4 9");
  EXPECT_EQ(TreeClassifier("label, y", {}), "f32[2,2] 0.75 0.25 0.25 0.75");
  const AttributeTexts margins{{"class_weights", "[0.25, -0.75]"}};
  EXPECT_EQ(TreeClassifier("y, scores", margins), "i64[2] 9 4");
  EXPECT_EQ(TreeClassifier("label, y", margins), "f32[2,2] -0.25 0.25 0.75 -0.75");
}

TEST(TreeEnsembleClassifier, TwoClassesWithVotesGiveTheTopOne) {
  const AttributeTexts both{{"class_ids", "[0, 1]"}, {"base_values", "[0.0, 0.125]"}};
  EXPECT_EQ(TreeClassifier("y, scores", both), "i64[2] 4 9");
  EXPECT_EQ(TreeClassifier("label, y", both), "f32[2,2] 0.25 0.125 0 0.875");
}

TEST(Ml, StringsAreRefusedWithAdvice) {
  const auto advises = IsRefused("holds strings, which are not supported; number the labels");
  const AttributeTexts labels{{"classlabels_strings", R"(["no", "yes"])"}};
  for (const char* op : {"TreeEnsembleClassifier", "LinearClassifier", "SVMClassifier"})
    EXPECT_THAT(Ml(kAroundOne, "y, scores", op, labels), advises);
  EXPECT_THAT(Ml(kAroundOne, "y", "OneHotEncoder", {{"cats_strings", R"(["a"])"}}), advises);
  EXPECT_THAT(Ml(kAroundOne, "y", "LabelEncoder",
                 {{"keys_floats", "[1.0]"}, {"values_strings", R"(["a"])"}}),
              advises);
}

TEST(LinearModels, CoefficientsMustFitTheInput) {
  constexpr std::string_view kRow = "float[2] x = {1, 2}";
  const AttributeTexts model{{"targets", "2"}, {"coefficients", "[1.0, 10.0, 2.0, 0.0]"}};
  EXPECT_EQ(Ml(kRow, "y", "LinearRegressor", model), "f32[1,2] 21 2");
  EXPECT_THAT(Ml(kRow, "y", "LinearRegressor", model, {{"targets", "1"}}), IsRefused("4 features"));
  EXPECT_THAT(Ml(kRow, "y", "LinearRegressor", model, {{"targets", "3"}}), IsRefused("3 rows"));
  EXPECT_THAT(Ml(kRow, "y", "LinearRegressor", model, {{"intercepts", "[1.0]"}}),
              IsRefused("'intercepts' has 1 elements instead of 2"));
  EXPECT_EQ(Ml(kRow, "y, scores", "LinearClassifier",
               {{"classlabels_ints", "[4, 9]"}, {"coefficients", "[-1.0, 1.0]"}}),
            "i64[1] 9");
}

TEST(SvmClassifier, VotesAndCouplesPairs) {
  // The decision values are 1 + 2 - 4, 3 + 0 + 0 and 4 + 0 - 5, so each class wins once.
  const AttributeTexts machine{{"classlabels_ints", "[4, 9, 2]"},
                               {"vectors_per_class", "[1, 1, 0]"},
                               {"support_vectors", "[1.0, 2.0]"},
                               {"coefficients", "[1.0, 1.0, 3.0, 2.0]"},
                               {"rho", "[-4.0, 0.0, -5.0]"}};
  constexpr std::string_view kOne = "float[1, 1] x = {1}";
  EXPECT_EQ(Ml(kOne, "label, y", "SVMClassifier", machine), "f32[1,3] -1 3 -1");
  EXPECT_EQ(Ml(kOne, "y, scores", "SVMClassifier", machine), "i64[1] 4");
  // In a circle in which each beats the next by the same odds, all are equally likely.
  EXPECT_EQ(Ml(kOne, "label, y", "SVMClassifier", machine,
               {{"prob_a", "[3.0, 1.0, 3.0]"}, {"prob_b", "[0.0, 0.0, 0.0]"}}),
            "f32[1,3] 0.3333 0.3333 0.3333");
  EXPECT_THAT(Ml(kOne, "y, scores", "SVMClassifier", machine, {{"rho", "[0.0]"}}),
              IsRefused("'rho' has 1 elements instead of 3"));
  EXPECT_THAT(
      Ml(kOne, "y, scores", "SVMClassifier", machine, {{"vectors_per_class", "[3, -1, 0]"}}),
      IsRefused("-1 vectors"));
}

TEST(LabelEncoder, TheLastOfEqualKeysWinsAndNanIsAKey) {
  EXPECT_EQ(Ml(kAroundOne, "y", "LabelEncoder",
               {{"keys_tensor", "float[4] {1, nan, 0, 1}"}, {"values_int64s", "[5, 6, 7, 8]"}}),
            "i64[4,1] 7 8 -1 6");
}

TEST(OneHotEncoder, AnUnknownCategoryGivesZerosOrFailsTheRun) {
  const AttributeTexts encoder{{"cats_int64s", "[2, 0]"}};
  EXPECT_EQ(Ml(kAroundOne, "y", "OneHotEncoder", encoder), "f32[4,1,2] 0 1 0 0 1 0 0 0");
  EXPECT_THAT(Ml(kAroundOne, "y", "OneHotEncoder", encoder, {{"zeros", "0"}}), StartsWith("fails"));
}

TEST(ZipMap, GivesItsTensor) {
  constexpr std::string_view kProbabilities = "float[1, 2] x = {0.25, 0.75}";
  EXPECT_EQ(Y(21, kProbabilities,
              "maps = ai.onnx.ml.ZipMap<classlabels_int64s=[9, 4]>(x) y = Identity(maps)"),
            "f32[1,2] 0.25 0.75");
  EXPECT_THAT(Ml(kProbabilities, "y", "ZipMap", {{"classlabels_int64s", "[1, 2, 3]"}}),
              IsRefused("each of its 3 labels"));
}

}  // namespace
}  // namespace granary
