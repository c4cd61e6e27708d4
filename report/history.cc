#include "report/history.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <tuple>
#include <utility>

#include "compiler/schedule/common/variant.h"
#include "compiler/task/request.h"
#include "ir/graph/canonical.h"
#include "report/kernel_difference.h"
#include "support/fields.h"

namespace granary {
namespace {

constexpr size_t kCandidates = 32;
constexpr std::string_view kBetweenNodes = ", ";

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

std::string Outline(std::string_view encoding) {
  std::string outline(encoding);
  std::erase_if(outline, IsDigit);
  return outline;
}

// For two encodings with one outline.
int CountOtherNumbers(std::string_view a, std::string_view b) {
  int count = 0;
  for (const auto [word, other] :
       std::views::zip(std::views::split(a, ' '), std::views::split(b, ' ')))
    count += std::ranges::equal(word, other) ? 0 : 1;
  return count;
}

// Where a node is looked for: in builds just like this one, and then in any of its model.
std::array<std::string, 2> Scopes(const BuildFacts& build) {
  return {EncodeFields({build.model, build.target, build.options}),
          EncodeFields({build.model}) + ' '};
}

// The digests in its build id: of the task program, and for a GPU of ptxas.
std::pair<std::string_view, std::string_view> Programs(const BuildFacts& build) {
  const std::string_view program = WithoutPtxas(build.build_id);
  return {
      program,
      std::string_view(build.build_id).substr(std::min(program.size() + 1, build.build_id.size()))};
}

Variant VariantOf(const TaskRecord& kernel) {
  return ParseVariant(kernel.variant).value_or(Variant{});
}

std::string DescribeRecord(const TaskRecord& old_kernel, const TaskRecord& kernel) {
  const std::string hash = StructuralHash::Of(kernel.input).Hex();
  if (VariantOf(kernel).tuning.empty()) return Format("tuning record {} no longer applies", hash);
  return Format("tuning record {} {}", hash,
                VariantOf(old_kernel).tuning.empty() ? "is new" : "has changed");
}

std::string OrNone(const std::string& options) { return options.empty() ? "no flags" : options; }

}  // namespace

std::string_view Name(Cause cause) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"new", "edit", "option", "target", "variant", "record", "compiler", "eviction", "race"});
  return kNames[std::to_underlying(cause)];
}

std::string Describe(const Miss& miss, const BuildFacts& build, const TaskRecord& kernel) {
  if (!miss.nearest.kernel) return "no earlier build had a kernel like it";
  if (miss.cause == Cause::kEviction) return "an earlier build had it, and it was evicted";
  if (miss.cause == Cause::kRace) return "another build was compiling it at the same time";
  const BuildFacts& old_build = *miss.nearest.build;
  const TaskRecord& old_kernel = *miss.nearest.kernel;
  std::vector<std::string> differences;
  if (miss.cause == Cause::kOption)
    differences.push_back(Format("{} -> {}", OrNone(old_build.options), OrNone(build.options)));
  if (old_kernel.input != kernel.input)
    differences.push_back(KernelDifference(old_kernel.input, kernel.input));
  if (old_build.target != build.target)
    differences.push_back(Format("target {} -> {}", old_build.target, build.target));
  if (miss.cause == Cause::kVariant)
    differences.push_back(Format("weights' layout {} -> {}", old_kernel.variant, kernel.variant));
  if (miss.cause == Cause::kRecord) differences.push_back(DescribeRecord(old_kernel, kernel));
  const auto [old_program, old_ptxas] = Programs(old_build);
  const auto [program, ptxas] = Programs(build);
  if (old_program != program)
    differences.push_back(Format("compiler's build {:.12} -> {:.12}", old_program, program));
  if (old_ptxas != ptxas && !old_ptxas.empty() && !ptxas.empty())
    differences.push_back(Format("ptxas {:.12} -> {:.12}", old_ptxas, ptxas));
  return Join(differences, "; ");
}

void History::Add(const BuildRecord& build) {
  const auto facts = std::make_shared<const BuildFacts>(build);
  const std::array scopes = Scopes(build);
  for (const TaskRecord& task : build.tasks) {
    const bool was_stored = task.bytes > 0 || IsHit(task.source);
    if (task.kind == TaskRecord::Kind::kLink || !was_stored) continue;
    Sighting& seen = by_key_.try_emplace(task.key, Known{{}, build.end}).first->second.latest;
    seen.build = facts;
    // A server's record of a key says less than a client's.
    const bool is_kernel = task.kind == TaskRecord::Kind::kKernel;
    if (!seen.kernel || (is_kernel && seen.kernel->kind != task.kind)) {
      seen.kernel = std::make_shared<const TaskRecord>(task);
      if (is_kernel) Index(seen);
    }
    for (const std::string& origin : task.origins) {
      for (const std::string& scope : scopes)
        by_place_[scope + origin.substr(0, origin.find(kBetweenNodes))] = seen;
    }
  }
}

void History::Index(const Sighting& seen) {
  const std::string& encoding = seen.kernel->input;
  for (Latest* latest : {&by_encoding_[encoding], &by_outline_[Outline(encoding)]}) {
    latest->insert(latest->begin(), &seen);
    if (latest->size() > kCandidates) latest->pop_back();
  }
}

const Sighting* History::FindAtPlace(const BuildFacts& build, const TaskRecord& kernel) const {
  for (const std::string& scope : Scopes(build)) {
    for (const std::string& origin : kernel.origins) {
      for (const auto node : std::views::split(origin, kBetweenNodes)) {
        const auto earlier = by_place_.find(scope + std::string(node.begin(), node.end()));
        if (earlier != by_place_.end()) return &earlier->second;
      }
    }
  }
  return nullptr;
}

Miss History::Explain(const BuildFacts& build, const TaskRecord& kernel) const {
  if (const auto same = by_key_.find(kernel.key); same != by_key_.end()) {
    return {same->second.first_stored > build.start ? Cause::kRace : Cause::kEviction,
            same->second.latest};
  }
  if (kernel.kind != TaskRecord::Kind::kKernel) return {};

  if (const auto twins = by_encoding_.find(kernel.input); twins != by_encoding_.end()) {
    const Sighting& twin = *std::ranges::min(twins->second, {}, [&](const Sighting* other) {
      return std::tuple(other->build->target != build.target,
                        other->kernel->variant != kernel.variant,
                        other->build->build_id != build.build_id);
    });
    if (twin.build->target != build.target) return {Cause::kTarget, twin};
    const Variant before = VariantOf(*twin.kernel);
    const Variant now = VariantOf(kernel);
    if (before.precision != now.precision) return {Cause::kOption, twin};
    if (twin.build->build_id != build.build_id) return {Cause::kCompiler, twin};
    return {before.tuning != now.tuning ? Cause::kRecord : Cause::kVariant, twin};
  }

  if (const Sighting* before = FindAtPlace(build, kernel))
    return {before->build->options != build.options ? Cause::kOption : Cause::kEdit, *before};

  const auto alike = by_outline_.find(Outline(kernel.input));
  if (alike == by_outline_.end()) return {};
  const Sighting& nearest = *std::ranges::min(alike->second, {}, [&](const Sighting* other) {
    return std::pair(other->kernel->origins != kernel.origins,
                     CountOtherNumbers(other->kernel->input, kernel.input));
  });
  return {nearest.kernel->origins == kernel.origins ? Cause::kEdit : Cause::kNew, nearest};
}

}  // namespace granary
