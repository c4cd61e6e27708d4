#include "compiler/schedule/space/knobs.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "support/fields.h"

namespace granary {

int64_t Knob::Nearest(int64_t value) const {
  // Except in a flag, 0 stands for "all", so it counts as far larger than any other value.
  const auto size = [](int64_t number) { return number > 0 ? std::log(number) : 100.0; };
  return std::ranges::min(options, {},
                          [&](int64_t option) { return std::abs(size(option) - size(value)); });
}

std::string Print(const Choices& choices) {
  return Join(choices, ",",
              [](const auto& choice) { return Format("{}={}", choice.first, choice.second); });
}

Result<Choices> ParseChoices(std::string_view text) {
  Choices choices;
  for (const auto part : std::views::split(text, ',')) {
    const std::string_view choice(part);
    const size_t mark = choice.find('=');
    const Result<int64_t> value = DecodeInteger(choice.substr(mark + 1));
    if (mark == 0 || mark == std::string_view::npos || !value)
      return Fail("a choice is not NAME=NUMBER");
    if (!choices.emplace(choice.substr(0, mark), *value).second)
      return Fail("a choice is made twice");
  }
  return choices;
}

int64_t StageKnobs::Choose(std::string_view what, std::vector<int64_t> options, int64_t by_rule,
                           int64_t most_recorded, std::optional<int64_t> if_unrecorded) const {
  const auto before = std::ranges::adjacent_find(
      options, [&](int64_t low, int64_t high) { return low < by_rule && by_rule < high; });
  if (before != options.end()) options.insert(before + 1, by_rule);
  if (options.size() == 1) return options.front();
  Knob knob{Format("{}.{}", stage, what),
            std::move(options),
            by_rule,
            most_recorded,
            if_unrecorded,
            is_used};
  knob.by_rule = knob.Nearest(by_rule);
  return chooser(knob);
}

std::vector<int64_t> IntegersBetween(int64_t least, int64_t most) {
  return std::views::iota(least, std::max(least, most) + 1) | std::ranges::to<std::vector>();
}

std::vector<int64_t> OptionsUpTo(int64_t most, std::vector<int64_t> options) {
  options.erase(std::upper_bound(options.begin() + 1, options.end(), most), options.end());
  return options;
}

}  // namespace granary
