#include "tools/granary/complete.h"

#include <ranges>
#include <span>

namespace granary {
namespace {

std::vector<std::string> Candidates(const CLI::App& command, const std::string& previous,
                                    const std::string& word) {
  const CLI::Option* flag =
      previous.starts_with('-') ? command.get_option_no_throw(previous) : nullptr;
  if (flag != nullptr && flag->get_items_expected_max() > 0) {
    const std::string choices = flag->get_type_name();
    if (!choices.contains('|')) return {};
    return std::ranges::to<std::vector<std::string>>(std::views::split(choices, '|'));
  }
  std::vector<std::string> candidates;
  if (word.starts_with('-')) {
    for (const CLI::Option* option : command.get_options()) {
      for (const std::string& name : option->get_lnames()) candidates.push_back("--" + name);
    }
  } else {
    for (const CLI::App* subcommand : command.get_subcommands({}))
      candidates.push_back(subcommand->get_name());
  }
  return candidates;
}

}  // namespace

std::string Complete(const CLI::App& app, const std::vector<std::string>& words) {
  const std::span typed = std::span(words).first(words.size() - 1);
  const CLI::App* command = &app;
  for (const std::string& word : typed) {
    if (const CLI::App* named = command->get_subcommand_no_throw(word)) command = named;
  }
  std::string lines;
  for (const std::string& candidate :
       Candidates(*command, typed.empty() ? "" : typed.back(), words.back())) {
    if (candidate.starts_with(words.back())) lines += candidate + "\n";
  }
  return lines;
}

}  // namespace granary
