// Defines what the build log keeps of one build. docs/formats/store.md has the format.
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

// One job of a build, and where its result came from.
struct TaskRecord {
  // The build log stores these numbers.
  enum class Kind : uint8_t {
    kKernel,
    kLink,
    kClientAction,  // A client's action as a server logs it, without knowing what it computes.
  };

  Kind kind = Kind::kKernel;
  Digest key;
  Source source = Source::kLocalHit;
  double seconds = 0;  // How long it took, or for a hit, how long it once took.
  int64_t bytes = 0;   // The size of its result.
  std::vector<JobStageRun> runs;
  std::vector<std::string> origins;  // For each call of a kernel, the model's nodes that it covers.
  // These make up the task's key, with the build's target and id. A link's input leaves out the
  // kernels, and is empty after a local hit.
  std::string input;
  std::string variant;
  std::string host_target;  // Set only for a kernel that a GPU build runs on the CPU.

  bool operator==(const TaskRecord&) const = default;
};

// What all of a build's tasks have in common. The names may hold any bytes.
struct BuildFacts {
  LogTime start;
  LogTime end;
  std::string client;      // The tool that called a server; empty for a build's own record.
  std::string invocation;  // The id that the build sent to servers, if it used any.
  std::string model;
  std::string target;
  std::string options;  // The flags that affect kernels, such as --dim.
  std::string build_id;

  bool operator==(const BuildFacts&) const = default;
};

struct BuildRecord : BuildFacts {
  bool has_failed = false;  // A failed build has no tasks.
  int64_t bytes_sent = 0;
  std::vector<TaskRecord> tasks;

  bool operator==(const BuildRecord&) const = default;
};

// Returns the nodes of a kernel's first few calls, as text for a person.
std::string NodesOf(const TaskRecord& kernel);

std::string Encode(const BuildRecord& build);
Result<BuildRecord> DecodeBuildRecord(std::string_view bytes);

}  // namespace granary
