// What the build log keeps of one build. docs/formats/store.md has the format.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cache/provenance.h"
#include "support/digest.h"
#include "support/error.h"

namespace granary {

using LogTime = std::chrono::sys_time<std::chrono::milliseconds>;

LogTime LogTimeNow();

struct TaskRecord {
  enum class Kind : uint8_t {
    kKernel,
    kLink,
    kAction,  // A client's, of which a server knows no parts.
  };

  Kind kind = Kind::kKernel;
  Digest key;
  Source source = Source::kLocalHit;
  double seconds = 0;  // That it took, or for a hit once took.
  int64_t bytes = 0;   // Of its result.
  std::vector<StageRun> runs;
  std::vector<std::string> origins;  // The model's nodes, for each call of a kernel.
  // With the build's target and id, these are the parts of its key. A link's input leaves out the
  // kernels, and is itself left out after a local hit.
  std::string input;
  std::string variant;
  std::string host_target;  // Only of a kernel that a GPU's build leaves to the CPU.

  bool operator==(const TaskRecord&) const = default;
};

// What all of a build's tasks have in common. Any of the names may be any bytes.
struct BuildFacts {
  LogTime start;
  LogTime end;
  std::string client;      // The tool that called a server; empty for a build's own record.
  std::string invocation;  // In the calls to a server, if there were any.
  std::string model;
  std::string target;
  std::string options;  // The flags that shape kernels.
  std::string build_id;

  bool operator==(const BuildFacts&) const = default;
};

struct BuildRecord : BuildFacts {
  bool has_failed = false;  // Then it has no tasks.
  int64_t bytes_sent = 0;
  std::vector<TaskRecord> tasks;

  bool operator==(const BuildRecord&) const = default;
};

// Those of its first calls, for a person.
std::string NodesOf(const TaskRecord& kernel);

std::string Encode(const BuildRecord& build);
Result<BuildRecord> DecodeBuildRecord(std::string_view bytes);

}  // namespace granary
