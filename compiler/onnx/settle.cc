#include "compiler/onnx/settle.h"

#include <optional>
#include <ranges>
#include <set>
#include <tuple>
#include <utility>

namespace granary::onnx_import {
namespace {

// A lower cost is better.
auto CostOf(const Attempt& attempt) {
  const bool fails = !attempt.problems.empty();
  return std::tuple(fails, fails ? -attempt.nodes_before_problem : 0, attempt.guesses.doubts);
}

bool IsBeyondDoubt(const Attempt& attempt) {
  return attempt.problems.empty() && attempt.guesses.doubts == 0;
}

class Search {
 public:
  explicit Search(const ImportRequest& request) : request_(request) {}

  Attempt Run() {
    Attempt best = WithAnswers({});
    while (!IsBeyondDoubt(best)) {
      std::optional<Attempt> better = Improve(best);
      if (!better) break;
      best = *std::move(better);
    }
    return best;
  }

 private:
  // Changes one guess at a time. The latest comes first, since it is nearest to a problem.
  std::optional<Attempt> Improve(const Attempt& best) {
    std::set<std::string> tried;
    for (const auto& [node, choices] : best.guesses.asked | std::views::reverse) {
      if (!tried.insert(node).second) continue;
      std::map<std::string, size_t> answers = best.guesses.answers;
      const size_t current = answers[node];
      for (size_t choice = 0; choice < choices && nodes_ < kMaxNodes; ++choice) {
        if (choice == current) continue;
        answers[node] = choice;
        if (Attempt attempt = WithAnswers(answers); CostOf(attempt) < CostOf(best)) return attempt;
      }
    }
    return std::nullopt;
  }

  // Starts with all namesakes apart. If that leaves a problem, the model's names are taken at their
  // word, since an operator may need to see that two extents are equal.
  Attempt WithAnswers(const std::map<std::string, size_t>& answers) {
    frontend::MergedNamesakes namesakes;
    while (true) {
      Attempt attempt = AttemptImport(request_, namesakes, answers);
      nodes_ += attempt.nodes;
      const Function& main = attempt.imported.function;
      const bool has_merged =
          namesakes.MergeCombined(main) || (!attempt.problems.empty() && namesakes.MergeAll(main));
      if (!has_merged) return attempt;
    }
  }

  const ImportRequest& request_;
  int64_t nodes_ = 0;
};

}  // namespace

Attempt Settle(const ImportRequest& request) { return Search(request).Run(); }

}  // namespace granary::onnx_import
