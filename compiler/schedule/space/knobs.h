// The vocabulary of a search space. A schedule is built by a *walk*, which chooses the value of one
// *knob* at a time, as a MetaSchedule trace samples its decisions. Each knob offers only the
// options that suit the earlier choices, so every walk ends at a valid schedule.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/expr/expr.h"
#include "support/error.h"

namespace granary {

struct Knob {
  std::string name;  // The stage's name and the knob's own, as in "matmul_2.rows".
  // There are at least two, ordered so that adjacent options give similar schedules.
  std::vector<int64_t> options;
  int64_t by_rule;  // The option that is nearest to what the rules choose.
  // A record may hold any positive value up to this, such as one that an earlier rule chose.
  int64_t most_recorded = 0;
  // What a record that leaves the knob out stands for, if that is not the rules' choice.
  std::optional<int64_t> if_unrecorded;
  // A condition on the kernel's variables, under which the version that has this knob runs.
  Expr is_used = 1;

  // Returns the option that is nearest to `value` by ratio.
  int64_t Nearest(int64_t value) const;
};

// Decides a walk, by returning one of each knob's options.
using Chooser = std::function<int64_t(const Knob&)>;

// The values that one walk chose, by the names of their knobs.
using Choices = std::map<std::string, int64_t>;

// The text is NAME=NUMBER,NAME=NUMBER. Parsing fails if it is malformed or repeats a name.
std::string Print(const Choices& choices);
Result<Choices> ParseChoices(std::string_view text);

// Declares the knobs of one stage, and gets their values from the chooser. Tuning records store
// knobs' names and values, so renaming a knob or removing an option invalidates existing records.
struct StageKnobs {
  const Chooser& chooser;
  const std::string& stage;
  Expr is_used = 1;

  // Returns the declarer for the version of the stage that runs if `condition` holds.
  StageKnobs When(Expr condition) const { return {chooser, stage, std::move(condition)}; }

  // Returns the chosen option. `by_rule` is added to the options if it lies between two of them. A
  // knob with only one option never reaches the chooser.
  int64_t Choose(std::string_view what, std::vector<int64_t> options, int64_t by_rule,
                 int64_t most_recorded = 0, std::optional<int64_t> if_unrecorded = {}) const;
  bool Flag(std::string_view what, bool by_rule) const {
    return Choose(what, {0, 1}, by_rule) == 1;
  }
};

// Returns the integers from `least` to `most` inclusive, or only `least` if `most` is smaller.
std::vector<int64_t> IntegersBetween(int64_t least, int64_t most);
// Returns the ascending `options` without those above `most`, but always with the first.
std::vector<int64_t> OptionsUpTo(int64_t most, std::vector<int64_t> options);

}  // namespace granary
