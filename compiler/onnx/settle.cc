#include "compiler/onnx/settle.h"

#include <optional>
#include <ranges>
#include <set>
#include <span>
#include <tuple>
#include <utility>

namespace granary::onnx_import {
namespace {

// A stale declaration is a doubt that no guess removes, so the search must give up soon.
constexpr int kMaxVainAttempts = 64;
// So many of the guesses just before a problem or a doubt are also changed together, since one
// operator may combine their results.
constexpr size_t kNearbyGuesses = 3;

// A lower cost is better.
auto CostOf(const Attempt& attempt) {
  const bool fails = !attempt.problems.empty();
  return std::tuple(fails, fails ? -attempt.nodes_before_problem : 0,
                    attempt.guesses.doubts.size());
}

using Questions = std::vector<Guesses::Question>;

// Returns the sets of guesses that may be to blame for what followed the first `count` questions,
// with the nearest first.
std::vector<Questions> Suspects(const Guesses& guesses, size_t count) {
  std::vector<Questions> suspects;
  std::set<std::string> seen;
  for (const auto& question : std::span(guesses.asked).first(count) | std::views::reverse) {
    if (!seen.insert(question.node).second) continue;
    const size_t later = seen.size() <= kNearbyGuesses ? suspects.size() : 0;
    suspects.push_back({question});
    for (size_t index = 0; index < later; ++index)
      suspects.emplace_back(Questions(suspects[index])).push_back(question);
  }
  return suspects;
}

class Search {
 public:
  explicit Search(const ImportRequest& request) : request_(request) {}

  Attempt Run() {
    Attempt best = WithAnswers({});
    while (std::optional<Attempt> better = Improve(best)) best = *std::move(better);
    for (const Guesses::Question& question : best.guesses.asked) {
      if (best.problems.empty() && !question.if_undecided.empty() && IsTied(best, question))
        best.problems.push_back({question.if_undecided});
    }
    return best;
  }

 private:
  // Returns whether another answer to `question` fits the model as well.
  bool IsTied(const Attempt& best, const Guesses::Question& question) {
    std::map<std::string, size_t> answers = best.guesses.answers;
    const size_t given = answers[question.node];
    for (size_t choice = 0; choice < question.choices && nodes_ < kMaxNodes; ++choice) {
      answers[question.node] = choice;
      if (choice != given && CostOf(WithAnswers(answers)) == CostOf(best)) return true;
    }
    return false;
  }

  std::optional<Attempt> Improve(const Attempt& best) {
    std::set<size_t> places(std::from_range, best.guesses.doubts);
    if (!best.problems.empty()) places = {best.asked_before_problem};
    std::set<std::map<std::string, size_t>> tried = {best.guesses.answers};
    for (const size_t place : places) {
      for (const Questions& suspects : Suspects(best.guesses, place)) {
        for (size_t choice = 0; choice < suspects.front().choices; ++choice) {
          if (vain_attempts_ >= kMaxVainAttempts || nodes_ >= kMaxNodes) return std::nullopt;
          std::map<std::string, size_t> answers = best.guesses.answers;
          for (const Guesses::Question& question : suspects) answers[question.node] = choice;
          std::erase_if(answers, [](const auto& answer) { return answer.second == 0; });
          if (!tried.insert(answers).second) continue;
          if (Attempt next = WithAnswers(answers); CostOf(next) < CostOf(best)) return next;
          ++vain_attempts_;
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
  int vain_attempts_ = 0;
};

}  // namespace

Attempt Settle(const ImportRequest& request) { return Search(request).Run(); }

}  // namespace granary::onnx_import
