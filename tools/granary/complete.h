// Shell completion. The shells' scripts only ask `granary --complete WORD...`, so they cannot fall
// behind the flags.
#pragma once

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

namespace granary {

// A line for each subcommand, flag or value that the last word may become. None where a file goes.
std::string Complete(const CLI::App& app, const std::vector<std::string>& words);

}  // namespace granary
