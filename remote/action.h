// A task as an action of the Remote Execution API. Its input root holds the task program and the
// request, and its command is `./granary-task request result`. So any executor can run it, and a
// result that was compiled locally is cached under the same action. A build for a GPU adds ptxas
// to the root, and an argument that names it.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "remote/blob.h"
#include "remote/task_program.h"

namespace granary {

constexpr std::string_view kResultPath = "result";

constexpr const char* kRequestMetadataHeader =
    "build.bazel.remote.execution.v2.requestmetadata-bin";

// In that metadata, marks calls that a server leaves out of its log.
constexpr std::string_view kInspectMnemonic = "GranaryInspect";

using Platform = std::map<std::string, std::string>;

// Serialised messages.
struct TaskAction {
  std::string action;
  std::string command;
  std::string root;
};

TaskAction MakeAction(const TaskProgram& program, const SizedDigest& request,
                      const Platform& platform);

// For executors that run nothing but `program`: the request in an action that MakeAction made. Any
// other command or root is refused, with a message for the client.
Result<SizedDigest> RequestIn(const reapi::Command& command, const reapi::Directory& root,
                              const TaskProgram& program);

// Of a task that succeeded.
reapi::ActionResult MakeResult(const SizedDigest& output, double seconds);
// The file in which a task left its result. Fails if the task did, with the start of its stderr if
// that is inline.
Result<const reapi::OutputFile*> OutputOf(const reapi::ActionResult& result);
// How long the task itself ran.
double SecondsOf(const reapi::ActionResult& result);

}  // namespace granary
