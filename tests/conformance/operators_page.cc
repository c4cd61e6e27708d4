#include "tests/conformance/operators_page.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "compiler/onnx/domains.h"
#include "tests/conformance/onnx_data.h"
#include "tests/conformance/tolerance.h"

namespace granary::conformance {
namespace {

using onnx_import::Operator;
using onnx_import::OperatorFamily;

std::string Introduction() {
  return Format(R"(# Operators

<!-- Written by: {} -->

Granary reads ONNX's default domain at opsets {} to {}, and operators of other domains. It takes those that are
[listed below](#supported), and expands a model's own functions. Tensors may be bool, integers of 8 to 64 bits, float16, bfloat16,
float32 or float64. Floats of 4, 6 and 8 bits and integers of 2 and 4 bits can be [stored, moved, cast and quantised](numerics.md#narrow-types).
Any [other operator](#missing), attribute or type is refused with the node and the cause; `granary check MODEL` lists all of them.
Axes must be known at compile time, but for those of CumSum and CumProd; `--bind` can fix an input that holds them.
[Adding an operator](adding-an-operator.md) takes a function and a row in a table.
)",
                kRegenerate, onnx_import::kOldestOpset, onnx_import::kNewestOpset);
}

std::string Conformance(const CaseCounts& counts) {
  return Format(R"(
## Conformance

| ONNX 1.24's operator cases whose inputs and outputs are all tensors | Count |
|---|---|
| All | {} |
| Pass as they are | {} |
| Pass if `--bind` may fix their shape and axis inputs | {} |
| Refused | {} |
| Errata | {} |
| Random | {} |

`tools/bazel test //tests/conformance/...` compiles each case for the machine, loads its library and runs it
through the C interface. As in ONNX's own runner, each float must be within {:g} + {:g} × |expected|, unless
it is a bfloat16 or the case has a tolerance of its own, and all else must be equal. An input is bound only if the case does not import
without that, and only if it holds [extents or axes](../tests/conformance/shape_inputs.cc).

[`exceptions.txt`](../tests/conformance/exceptions.txt) names each case that does not pass as it is, with the
cause. The test fails on a crash, on a wrong answer, and on any difference from that list. It also runs ONNX's
nine light models, whose weights are all equal, so their outputs prove little.

An [erratum](../tests/conformance/errata.cc) is a case that a right answer fails: its expected output holds rounding
noise beyond the tolerance, digits that its own graph rounds away, or a mistake of its generator. It is checked with that
corrected, and not counted as passing. Nor is a random case, which expects the numbers that NumPy drew: only its types and
shapes are checked here, and [other tests](../tests/numerics/random_test.cc) check the distributions.
)",
                counts.all, counts.as_they_are, counts.with_binding, counts.refused, counts.errata,
                counts.random, CaseTolerance().absolute, CaseTolerance().relative);
}

std::string_view DomainOf(const OperatorFamily& family) {
  return family.domain.empty() ? kStandardDomain : family.domain;
}

std::string Supported() {
  std::string text = "\n## Supported\n\n| Domain | Family | Operators |\n|---|---|---|\n";
  std::vector<OperatorFamily> families = onnx_import::OperatorFamilies();
  std::ranges::stable_sort(families, {}, DomainOf);
  for (const OperatorFamily& family : families) {
    text += Format("| `{}` | {} | {} |\n", DomainOf(family), family.name,
                   Join(family.operators, ", ", &Operator::name));
  }
  return text;
}

std::string Dynamic() {
  return R"(
## Shapes that depend on the run

**A dimension's name is a hint.** Two input axes of one name must agree only if an operator that runs combines them. So
an exporter may use one name for unrelated axes, and a caller may pass an empty past that the branch taken never reads.
Where they are combined they must be equal: one of them does not broadcast for being 1, and a `Reshape` may not put one in
the other's place. `--dim` fixes every axis of its name. Likewise, a tensor that is sliced to another's length does not
broadcast that one: if the length is 1 and the slice is empty, the run fails.

**A branch of an `If` that cannot fit its shapes** fails only the runs that take it. One that uses something unsupported is
refused at compile time.

**Every tensor has one rank.** A `Squeeze` without axes, or an `If` whose branches differ in rank, takes the rank that
the nodes after it need, or else the one that the model declares. Failing both, the `Squeeze` keeps its symbolic axes.
The `If` is then refused, unless its `else_branch` gives symbolic shapes, as in PyTorch's `squeeze(dim)`; then it takes its `then_branch`. A run that would give another rank fails, and says so. For example, a bare
`Squeeze` that keeps a symbolic batch refuses a batch of 1; `--dim` compiles the model for that size.

**A `Loop` may change the extents of its carried values**, and copies them in each iteration.

**Sequences and optionals** may lie inside a model, but not be its inputs or outputs. Where a sequence's length or a
position depends on the run, its tensors must have one rank. A loop that only appends tensors of one shape takes linear
time. One that reads the sequence, or appends tensors of varying shapes, copies it in each iteration.
)";
}

bool IsSupported(const OperatorVersion& version) {
  return std::ranges::any_of(onnx_import::OperatorFamilies(), [&](const OperatorFamily& family) {
    return DomainOf(family) == version.domain &&
           std::ranges::contains(family.operators, version.name, &Operator::name);
  });
}

std::string Missing() {
  std::map<std::pair<std::string, std::string>, std::set<std::string>> names;
  for (const OperatorVersion& version : PublishedOperators()) {
    if (IsSupported(version)) continue;
    const std::string owner = version.owner == "onnx" ? "ONNX 1.24" : "ONNX Runtime 1.32";
    names[{owner, version.domain}].insert(version.name);
  }
  std::string text = R"(
## Missing

Strings, complex numbers and sparse tensors are not supported, nor a model whose own inputs or outputs are sequences or
optionals. Neither are these operators, but `--extern` can send one whose tensors hold numbers to [a C function](regions.md).

| Defined by | Domain | Operators |
|---|---|---|
)";
  for (const auto& [source, missing] : names)
    text += Format("| {} | `{}` | {} |\n", source.first, source.second, Join(missing, ", "));
  return text;
}

std::string Limits() {
  // The standard domain's name is empty, so its operators come first.
  std::map<std::pair<std::string_view, std::string_view>, std::string_view> limits;
  for (const OperatorFamily& family : onnx_import::OperatorFamilies()) {
    for (const Operator& row : family.operators) {
      if (!row.limits.empty()) limits[{family.domain, row.name}] = row.limits;
    }
  }
  std::string text = "\n## Limits\n\n| Operator | Limit |\n|---|---|\n";
  for (const auto& [key, limit] : limits) {
    const auto& [domain, name] = key;
    text += Format("| {}{}{} | {} |\n", domain, domain.empty() ? "" : ".", name, limit);
  }
  return text;
}

}  // namespace

std::string OperatorsPage(const CaseCounts& counts) {
  return Introduction() + Conformance(counts) + Supported() + Dynamic() + Limits() + Missing();
}

}  // namespace granary::conformance
