// A schedule is made by a walk that asks for one number at a time. Each question offers only what
// suits the answers before it, so every walk ends at a valid schedule.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"

namespace granary {

struct Knob {
  std::string name;              // STAGE.WHAT
  std::vector<int64_t> options;  // At least two, in the order of what they mean.
  int64_t by_rule;               // The option that is nearest to the rule's schedule.

  int64_t Nearest(int64_t value) const;
};

// Returns one of the options.
using Chooser = std::function<int64_t(const Knob&)>;

// The answers of one walk, by their knobs' names.
using Choices = std::map<std::string, int64_t>;

// As NAME=NUMBER,NAME=NUMBER.
std::string Print(const Choices& choices);
Result<Choices> ParseChoices(std::string_view text);

// The questions about one stage.
struct StageKnobs {
  const Chooser& chooser;
  const std::string& stage;

  // The rule's value is an option too, if it lies between two others.
  int64_t Choose(std::string_view what, std::vector<int64_t> options, int64_t by_rule) const;
  bool Flag(std::string_view what, bool by_rule) const {
    return Choose(what, {0, 1}, by_rule) == 1;
  }
};

// From `least` to `most`, in steps of one.
std::vector<int64_t> Counting(int64_t least, int64_t most);
// The first of the rising `options`, and the others up to `most`.
std::vector<int64_t> UpTo(int64_t most, std::vector<int64_t> options);

}  // namespace granary
