#include "tests/conformance/operators_page.h"

#include <algorithm>
#include <vector>

#include "compiler/onnx/domains.h"
#include "tests/conformance/tolerance.h"

namespace granary::conformance {
namespace {

using onnx_import::Operator;

std::string Introduction() {
  return Format(R"(# Operators

<!-- Written by: {} -->

Granary reads ONNX's default domain at opsets {} to {}. It takes the operators below, and expands a model's
own functions. Tensors may be bool, integers of 8 to 64 bits, float16, bfloat16, float32 or float64. Any other
operator, attribute or type is refused with the node and the cause; `granary check MODEL` lists all of them.
Axes must be known at compile time, but for those of CumSum and CumProd; `--bind` can fix an input that holds them.
[Adding an operator](adding-an-operator.md) takes a function and a row in a table.
)",
                kRegenerate, onnx_import::kOldestOpset, onnx_import::kNewestOpset);
}

std::string Conformance(const CaseCounts& counts) {
  return Format(R"(
## Conformance

| ONNX 1.24's operator cases | Count |
|---|---|
| All | {} |
| Pass as they are | {} |
| Pass if `--bind` may fix their shape and axis inputs | {} |
| Refused | {} |
| Errata | {} |

`tools/bazel test //tests/conformance/...` compiles each case for the machine, loads its library and runs it
through the C interface. As in ONNX's own runner, each float must be within {:g} + {:g} × |expected|, unless
it is a bfloat16 or the case has a tolerance of its own, and all else must be equal. An input is bound only if the case does not import
without that, and only if it holds [extents or axes](../tests/conformance/shape_inputs.cc).

A case has the newest opset that changed its operator, so Granary refuses some only for their opset. Those run again
after ONNX's version converter, where it takes them, and {} more pass that way.

[`exceptions.txt`](../tests/conformance/exceptions.txt) names each case that does not pass as it is, with the
cause. The test fails on a crash, on a wrong answer, and on any difference from that list. It also runs ONNX's
nine light models, whose weights are all equal, so their outputs prove little.

An [erratum](../tests/conformance/errata.cc) is a case that a right answer fails: its expected output holds rounding
noise beyond the tolerance, digits that its own graph rounds away, or a mistake of its generator. It is checked with that
corrected, and not counted as passing.
)",
                counts.all, counts.as_they_are, counts.with_binding, counts.refused,
                counts.all - counts.with_binding - counts.refused, CaseTolerance().absolute,
                CaseTolerance().relative, counts.converted);
}

std::string Supported() {
  std::string text = "\n## Supported\n\n| Family | Operators |\n|---|---|\n";
  for (const onnx_import::OperatorFamily& family : onnx_import::OperatorFamilies()) {
    text += Format("| {} | {} |\n", family.name, Join(family.operators, ", ", &Operator::name));
  }
  return text;
}

std::string Limits() {
  std::vector<Operator> rows;
  for (const onnx_import::OperatorFamily& family : onnx_import::OperatorFamilies()) {
    rows.append_range(family.operators);
  }
  std::ranges::sort(rows, {}, &Operator::name);
  std::string text = "\n## Limits\n\n| Operator | Limit |\n|---|---|\n";
  for (const Operator& row : rows) {
    if (!row.limits.empty()) text += Format("| {} | {} |\n", row.name, row.limits);
  }
  return text;
}

}  // namespace

std::string OperatorsPage(const CaseCounts& counts) {
  return Introduction() + Conformance(counts) + Supported() + Limits();
}

}  // namespace granary::conformance
