#include "tests/conformance/exceptions.h"

#include <ranges>

namespace granary::conformance {
namespace {

constexpr std::string_view kRefused = "refused: ";
constexpr std::string_view kErratum = "erratum: ";
constexpr std::string_view kRandom = "random: ";
constexpr std::string_view kNeedsBind = "needs --bind: ";

}  // namespace

std::string ExceptionOf(const NodeCase& node_case) {
  if (const std::optional<std::string>& refusal = node_case.refusal)
    return Format("{}{}", kRefused, refusal->substr(0, refusal->find("; `granary check`")));
  if (node_case.erratum) return Format("{}{}", kErratum, *node_case.erratum);
  if (node_case.is_random) return Format("{}ONNX expects the numbers that NumPy drew", kRandom);
  if (node_case.bound.empty()) return "";
  return std::string(kNeedsBind) + Join(node_case.bound, ", ", &BoundInputs::value_type::first);
}

Exceptions ParseExceptions(std::string_view text) {
  Exceptions exceptions;
  for (const auto& range : std::views::split(text, '\n')) {
    const std::string_view line(range);
    if (line.empty() || line.starts_with('#')) continue;
    const size_t space = line.find(' ');
    exceptions.emplace(line.substr(0, space), line.substr(space + 1));
  }
  return exceptions;
}

std::string Print(const Exceptions& exceptions) {
  std::string text = Format(
      "# ONNX's operator cases that do not pass as they are.\n# Written by: {}\n", kRegenerate);
  for (const auto& [name, exception] : exceptions) text += Format("{} {}\n", name, exception);
  return text;
}

CaseCounts CountCases(const Exceptions& exceptions) {
  CaseCounts counts;
  for (const std::string& name : NodeCaseNames() | std::views::filter(HasOnlyTensors)) {
    const auto listed = exceptions.find(name);
    const std::string exception = listed == exceptions.end() ? "" : listed->second;
    ++counts.all;
    counts.as_they_are += exception.empty();
    counts.with_binding += exception.empty() || exception.starts_with(kNeedsBind);
    counts.refused += exception.starts_with(kRefused);
    counts.errata += exception.starts_with(kErratum);
    counts.random += exception.starts_with(kRandom);
  }
  return counts;
}

}  // namespace granary::conformance
