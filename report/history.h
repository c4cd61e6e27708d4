// The kernels of earlier builds, indexed to say why a later one missed. Each call takes a bounded
// time for each kernel, however many builds came before.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "cache/build_record.h"

namespace granary {

enum class Cause : uint8_t {
  kNew,     // No earlier build had a kernel for these nodes.
  kEdit,    // The nodes have changed.
  kOption,  // --dim or --bind has.
  kTarget,
  kVariant,  // The same kernel, with its weights laid out otherwise.
  kRecord,   // The same kernel, with another tuning record or none.
  kCompiler,
  kEviction,  // An earlier build had this very key.
  kRace,      // So had one that was still running.
};

std::string_view Name(Cause cause);

// A kernel as one build had it. Either both are null or neither is.
struct Sighting {
  std::shared_ptr<const BuildFacts> build;
  std::shared_ptr<const TaskRecord> kernel;
};

struct Miss {
  Cause cause = Cause::kNew;
  Sighting nearest;
};

// What differs, such as "output extent 1000 -> 37".
std::string Describe(const Miss& miss, const BuildFacts& build, const TaskRecord& kernel);

class History {
 public:
  void Add(const BuildRecord& build);
  Miss Explain(const BuildFacts& build, const TaskRecord& kernel) const;

 private:
  using Latest = std::vector<const Sighting*>;  // The newest first.

  struct Known {
    Sighting latest;
    LogTime first_stored;
  };

  void Index(const Sighting& seen);
  const Sighting* FindAtPlace(const BuildFacts& build, const TaskRecord& kernel) const;

  std::map<Digest, Known> by_key_;
  std::unordered_map<std::string_view, Latest> by_encoding_;
  std::unordered_map<std::string, Latest> by_outline_;  // The encoding without its numbers.
  std::unordered_map<std::string, Sighting> by_place_;  // A node's name, after each of Scopes.
};

}  // namespace granary
