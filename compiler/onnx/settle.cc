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
  // Changes one guess, and the latest first, since it is nearest to a problem. If that does not
  // help, it gives the later guesses the same answer, since one operator may combine their results.
  std::optional<Attempt> Improve(const Attempt& best) {
    for (const bool is_cumulative : {false, true}) {
      std::set<std::string> changed;
      for (const auto& [node, choices] : best.guesses.asked | std::views::reverse) {
        if (!changed.insert(node).second || (is_cumulative && changed.size() == 1)) continue;
        for (size_t choice = 0; choice < choices && nodes_ < kMaxNodes; ++choice) {
          std::map<std::string, size_t> answers = best.guesses.answers;
          bool differs = false;
          for (const std::string& each : is_cumulative ? changed : std::set{node})
            differs |= std::exchange(answers[each], choice) != choice;
          if (!differs) continue;
          if (Attempt next = WithAnswers(answers); CostOf(next) < CostOf(best)) return next;
        }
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
