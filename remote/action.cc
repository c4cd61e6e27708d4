#include "remote/action.h"

#include <google/protobuf/util/time_util.h>

#include <algorithm>

namespace granary {
namespace {

using google::protobuf::util::TimeUtil;

constexpr std::string_view kProgramPath = "granary-task";
constexpr std::string_view kRequestPath = "request";
constexpr size_t kMaxMessageBytes = 1000;

reapi::Command TaskCommand(const reapi::Platform& platform) {
  reapi::Command command;
  command.add_arguments(Format("./{}", kProgramPath));
  command.add_arguments(kRequestPath);
  command.add_arguments(kResultPath);
  // Servers differ in which of the two they read, as they do for the platform.
  command.add_output_files(kResultPath);
  command.add_output_paths(kResultPath);
  if (!platform.properties().empty()) *command.mutable_platform() = platform;
  return command;
}

reapi::Directory TaskRoot(const SizedDigest& program, const SizedDigest& request) {
  reapi::Directory root;
  for (const auto& [name, digest] :
       {std::pair(kProgramPath, program), std::pair(kRequestPath, request)}) {
    reapi::FileNode& file = *root.add_files();
    file.set_name(name);
    *file.mutable_digest() = ToProto(digest);
    file.set_is_executable(name == kProgramPath);
  }
  return root;
}

}  // namespace

TaskAction MakeAction(const SizedDigest& program, const SizedDigest& request,
                      const Platform& platform) {
  reapi::Action action;
  for (const auto& [name, value] : platform) {
    reapi::Platform::Property& property = *action.mutable_platform()->add_properties();
    property.set_name(name);
    property.set_value(value);
  }
  TaskAction task{.command = TaskCommand(action.platform()).SerializeAsString(),
                  .root = TaskRoot(program, request).SerializeAsString()};
  *action.mutable_command_digest() = ToProto(SizedDigest::Of(task.command));
  *action.mutable_input_root_digest() = ToProto(SizedDigest::Of(task.root));
  task.action = action.SerializeAsString();
  return task;
}

Result<SizedDigest> RequestIn(const reapi::Command& command, const reapi::Directory& root,
                              const SizedDigest& program) {
  const auto refusal =
      Fail("this executor runs only the tasks of granary, not other commands or inputs");
  if (command.SerializeAsString() != TaskCommand(command.platform()).SerializeAsString() ||
      root.files_size() != 2)
    return refusal;
  const SizedDigest wanted = GRANARY_TRY(FromProto(root.files(0).digest()));
  SizedDigest request = GRANARY_TRY(FromProto(root.files(1).digest()));
  if (root.SerializeAsString() != TaskRoot(wanted, request).SerializeAsString()) return refusal;
  if (wanted != program) {
    return Fail("this executor has build {:.12} of granary, and the client has build {:.12}",
                program.digest.Hex(), wanted.digest.Hex());
  }
  return request;
}

reapi::ActionResult MakeResult(const SizedDigest& output, double seconds) {
  reapi::ActionResult result;
  reapi::OutputFile& file = *result.add_output_files();
  file.set_path(kResultPath);
  *file.mutable_digest() = ToProto(output);
  *result.mutable_execution_metadata()->mutable_virtual_execution_duration() =
      TimeUtil::MicrosecondsToDuration(static_cast<int64_t>(seconds * 1e6));
  return result;
}

Result<const reapi::OutputFile*> OutputOf(const reapi::ActionResult& result) {
  if (result.exit_code() != 0) {
    const std::string_view text = std::string_view(result.stderr_raw()).substr(0, kMaxMessageBytes);
    return Fail("the task ended with status {}{}{}", result.exit_code(), text.empty() ? "" : ": ",
                text.substr(0, text.find('\n')));
  }
  const auto file = std::ranges::find(result.output_files(), kResultPath, &reapi::OutputFile::path);
  if (file == result.output_files().end()) return Fail("the task left no result");
  return &*file;
}

double SecondsOf(const reapi::ActionResult& result) {
  const auto seconds = [](const auto& time) {
    return static_cast<double>(time.seconds()) + time.nanos() * 1e-9;
  };
  const reapi::ExecutedActionMetadata& times = result.execution_metadata();
  if (times.has_virtual_execution_duration())
    return std::max(seconds(times.virtual_execution_duration()), 0.0);
  if (!times.has_execution_start_timestamp()) return 0;
  return std::max(
      seconds(times.execution_completed_timestamp()) - seconds(times.execution_start_timestamp()),
      0.0);
}

}  // namespace granary
