#include <algorithm>

#include "support/file.h"
#include "support/testing.h"
#include "tests/conformance/exceptions.h"
#include "tests/conformance/node_case.h"
#include "tests/conformance/operators_page.h"
#include "tests/conformance/pipeline.h"
#include "tests/conformance/tolerance.h"

namespace granary::conformance {
namespace {

const Exceptions& Listed() {
  static const Exceptions exceptions = ParseExceptions(Ok(MapFile(kExceptionsPath)).view);
  return exceptions;
}

class Case : public testing::TestWithParam<std::string> {};

TEST_P(Case, PassesOrIsRefusedAsListed) {
  const NodeCase node_case = ReadNodeCase(GetParam());
  const auto listed = Listed().find(GetParam());
  EXPECT_EQ(ExceptionOf(node_case), listed == Listed().end() ? "" : listed->second)
      << "if this is intended: " << kRegenerate;
  if (node_case.refusal) return;

  LoadedModel model = Ok(CompileAndLoad(node_case.model, node_case.bound));
  const std::vector<TensorData> outputs = Ok(model.Run(node_case.inputs));
  ASSERT_EQ(outputs.size(), node_case.outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    Ok(WithContext(Format("output {}", i), CheckClose(outputs[i], node_case.outputs[i])));
  }
}

INSTANTIATE_TEST_SUITE_P(Onnx, Case, testing::ValuesIn(NodeCaseNames()),
                         [](const auto& info) { return info.param; });

TEST(Exceptions, NameOnlyCases) {
  const std::vector<std::string> names = NodeCaseNames();
  for (const auto& entry : Listed()) {
    EXPECT_TRUE(std::ranges::binary_search(names, entry.first)) << entry.first;
  }
}

TEST(Exceptions, AreFew) {
  const Counts counts = CountCases(Listed());
  EXPECT_EQ(counts.all, 1765);
  EXPECT_GE(counts.as_they_are, 1200);
  EXPECT_GE(counts.with_binding, 1400);
}

TEST(OperatorsPage, IsCurrent) {
  EXPECT_EQ(std::string(Ok(MapFile(kOperatorsPagePath)).view), OperatorsPage(CountCases(Listed())))
      << "to bring it up to date: " << kRegenerate;
}

}  // namespace
}  // namespace granary::conformance
