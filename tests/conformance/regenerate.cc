// Writes the list of exceptions and the page on operators. It only imports each case, which takes
// seconds; node_cases_test then shows that those which import are right.
#include <cstdlib>
#include <iostream>

#include "support/file.h"
#include "tests/conformance/exceptions.h"
#include "tests/conformance/operators_page.h"

namespace granary::conformance {
namespace {

Status Regenerate() {
  const char* variable = std::getenv("BUILD_WORKSPACE_DIRECTORY");
  if (variable == nullptr) return Fail("run this as: {}", kRegenerate);
  const std::filesystem::path workspace = variable;

  Exceptions exceptions;
  for (const std::string& name : NodeCaseNames()) {
    const std::string exception = ExceptionOf(ReadNodeCase(name));
    if (!exception.empty()) exceptions[name] = exception;
  }
  const CaseCounts counts = CountCases(exceptions);
  std::cout << Format("Of {} cases, {} import as they are, and {} with --bind\n", counts.all,
                      counts.as_they_are, counts.with_binding);
  GRANARY_TRY(WriteFile(workspace / kExceptionsPath, Print(exceptions)));
  return WriteFile(workspace / kOperatorsPagePath, OperatorsPage(counts));
}

}  // namespace
}  // namespace granary::conformance

int main() {
  const granary::Status status = granary::conformance::Regenerate();
  if (!status) std::cerr << "error: " << status.error().message << '\n';
  return status ? 0 : 1;
}
