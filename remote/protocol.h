// Converts between Granary's bytes and tasks and the messages of the Remote Execution API.
//
// An action is the API's name for a command with its input files. A task's action has the task
// program and the request in its input root, and its command is `./granary-task request result`. So
// any executor can run it, and a result that was compiled locally is cached under the same action.
// A build for a GPU adds ptxas to the root, and an argument that names it. A bundle's action has
// the argument `--bundle`, and is never cached: its tasks are, under their own actions.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "cache/cache.h"
#include "remote/api/remote_execution.pb.h"
#include "remote/task_program.h"
#include "support/error.h"

namespace granary {

namespace reapi = build::bazel::remote::execution::v2;

// A client holds a blob in memory to check it.
constexpr int64_t kMaxBlobBytes = int64_t{1} << 30;
// No digest may claim more, so that sums of sizes cannot overflow.
constexpr int64_t kMaxDigestSize = int64_t{1} << 40;

reapi::Digest ToProto(const SizedDigest& digest);
// Fails unless it is a SHA-256 in lower case, of at most kMaxDigestSize.
Result<SizedDigest> FromProto(const reapi::Digest& digest);
// Returns "HASH/SIZE", as in a resource name.
std::string Print(const SizedDigest& digest);

std::string Compress(std::string_view bytes, reapi::Compressor compressor);
// Decompresses `data` and returns the blob, or nothing if it does not match `digest`.
std::optional<std::string> Unpack(std::string data, reapi::Compressor compressor,
                                  const SizedDigest& digest);

constexpr std::string_view kResultPath = "result";

constexpr const char* kRequestMetadataHeader =
    "build.bazel.remote.execution.v2.requestmetadata-bin";

// `granary serve` sends this header with its capabilities.
constexpr const char* kGranaryServerHeader = "granary-server";

// This mnemonic in the request metadata marks calls that a server leaves out of its log.
constexpr std::string_view kInspectMnemonic = "GranaryInspect";

using Platform = std::map<std::string, std::string>;

// The three serialised messages that describe a task to an executor.
struct TaskAction {
  std::string action;
  std::string command;
  std::string root;
};

// What the file `request` of an action holds. A measurement has a task's command, and is never
// cached.
enum class Cargo : uint8_t { kTask, kBundle, kMeasurement };

TaskAction MakeAction(const TaskProgram& program, const SizedDigest& request,
                      const Platform& platform, Cargo cargo = Cargo::kTask);

// What MakeAction was given.
struct ActionParts {
  TaskProgram program;  // It lacks ptxas unless the action names it.
  SizedDigest request;
  Platform platform;
  Cargo cargo;
};

// Takes apart an action that MakeAction made for `program`. Any other command or root is refused
// with a message for the client, so our executors run nothing else.
Result<ActionParts> PartsOf(const reapi::Command& command, const reapi::Directory& root,
                            const TaskProgram& program);

// Returns the result message of a task that succeeded.
reapi::ActionResult MakeResult(const SizedDigest& output, double seconds);
// Returns the output file within `result`. Fails if the task did, quoting the start of its stderr
// if that is inline.
Result<const reapi::OutputFile*> OutputOf(const reapi::ActionResult& result);
// Returns how long the task itself ran, or zero if the server does not say. It is CPU time if
// Granary wrote a task's result, and elapsed time otherwise.
double SecondsOf(const reapi::ActionResult& result);
// Returns how long the action waited for a worker, or zero if the server does not say.
double SecondsQueued(const reapi::ActionResult& result);

// Returns FAILED_PRECONDITION, with the details that tell a client which blobs to upload.
google::rpc::Status MissingInputs(std::span<const SizedDigest> blobs);

}  // namespace granary
