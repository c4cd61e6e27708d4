#include <algorithm>
#include <cstdlib>
#include <ranges>
#include <set>

#include "compiler/onnx/domains.h"
#include "compiler/onnx/file/standard_function.h"
#include "support/file.h"
#include "support/testing.h"
#include "tests/conformance/exceptions.h"
#include "tests/conformance/node_case.h"
#include "tests/conformance/onnx_data.h"
#include "tests/conformance/operators_page.h"
#include "tests/conformance/tolerance.h"
#include "tests/support/compile_and_load.h"

namespace granary::conformance {
namespace {

const Exceptions& Listed() {
  static const Exceptions exceptions = ParseExceptions(Ok(MapFile(kExceptionsPath)).view);
  return exceptions;
}

void ExpectAsListed(const std::string& name, std::string_view target) {
  const NodeCase node_case = ReadNodeCase(name);
  const auto listed = Listed().find(name);
  EXPECT_EQ(ExceptionOf(node_case), listed == Listed().end() ? "" : listed->second)
      << "if this is intended: " << kRegenerate;
  if (node_case.refusal) return;

  LoadedModel model =
      Ok(CompileAndLoad(Ok(ImportOnnx(node_case.model, {}, node_case.bound)), target));
  const std::vector<TensorData> outputs = Ok(model.Run(node_case.inputs));
  ASSERT_EQ(outputs.size(), node_case.outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    EXPECT_EQ(outputs[i].dtype, node_case.outputs[i].dtype);
    EXPECT_EQ(outputs[i].shape, node_case.outputs[i].shape);
    if (node_case.is_random) continue;
    Ok(WithContext(Format("output {}", i),
                   CheckClose(outputs[i], node_case.outputs[i], node_case.tolerance)));
  }
}

// Running ptxas takes most of their time. --test_env=CUDA_CASE_STEP=1 runs them all.
std::vector<std::string> CudaCaseNames() {
  const char* step = std::getenv("CUDA_CASE_STEP");
  return NodeCaseNames() | std::views::stride(step != nullptr ? std::stoi(step) : 5) |
         std::ranges::to<std::vector>();
}

class Case : public testing::TestWithParam<std::string> {};
class CudaCase : public Case {};

TEST_P(Case, PassesOrIsRefusedAsListed) { ExpectAsListed(GetParam(), "native"); }
TEST_P(CudaCase, PassesOrIsRefusedAsListed) { ExpectAsListed(GetParam(), "cuda:sm_80"); }

constexpr auto kName = [](const auto& info) {
  std::string name = info.param;
  std::ranges::replace(name, '-', '_');
  return name;
};
INSTANTIATE_TEST_SUITE_P(Onnx, Case, testing::ValuesIn(NodeCaseNames()), kName);
INSTANTIATE_TEST_SUITE_P(Onnx, CudaCase, testing::ValuesIn(CudaCaseNames()), kName);

TEST(Exceptions, NameOnlyCases) {
  const std::vector<std::string> names = NodeCaseNames();
  for (const auto& entry : Listed()) {
    EXPECT_TRUE(std::ranges::binary_search(names, entry.first)) << entry.first;
  }
}

TEST(Exceptions, AreFew) {
  const CaseCounts counts = CountCases(Listed());
  EXPECT_EQ(counts.all, 2202);
  EXPECT_GE(counts.as_they_are, 1850);
}

TEST(Operators, NoneIsExpandedFromAnOutdatedDefinition) {
  std::set<std::string_view> expanded;
  for (const onnx_import::Operator& row : onnx_import::FunctionOperators().operators)
    expanded.insert(row.name);
  for (const OperatorVersion& version : PublishedOperators()) {
    if (version.domain != kStandardDomain || !expanded.contains(version.name)) continue;
    EXPECT_LE(version.since, onnx_import::NewestDefinedOpset()) << version.name;
  }
}

TEST(Operators, TheNewestOpsetIsThatOfTheCases) {
  int64_t newest = 0;
  for (const OperatorVersion& version : PublishedOperators())
    newest = std::max(newest, version.since);
  EXPECT_EQ(onnx_import::kNewestOpset, newest);
}

TEST(OperatorsPage, IsCurrent) {
  EXPECT_EQ(std::string(Ok(MapFile(kOperatorsPagePath)).view), OperatorsPage(CountCases(Listed())))
      << "to bring it up to date: " << kRegenerate;
}

}  // namespace
}  // namespace granary::conformance
