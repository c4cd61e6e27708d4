// Makes valid inputs for the fuzzers to start from.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <span>
#include <string>

namespace granary {

using FuzzSeeds = std::map<std::string, std::set<std::string>>;

// Returns the seeds of each target. Those for models, IRs and requests are made from `models`,
// which are .onnx files.
FuzzSeeds MakeSeeds(std::span<const std::filesystem::path> models);

}  // namespace granary
