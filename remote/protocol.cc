#include "remote/protocol.h"

#include <google/protobuf/util/time_util.h>
#include <grpcpp/support/status_code_enum.h>
#include <zstd.h>

#include <algorithm>
#include <charconv>
#include <memory>
#include <utility>

#include "executor/bundle.h"

namespace granary {
namespace {

// The buffer grows with the real output, so a small frame that claims to be huge costs nothing.
std::optional<std::string> Decompress(std::string_view frames, size_t limit) {
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                     ZSTD_freeDCtx);
  ZSTD_inBuffer input{frames.data(), frames.size(), 0};
  std::string bytes;
  for (bool has_more = !frames.empty(); has_more;) {
    const size_t done = bytes.size();
    bytes.resize(done + std::min(ZSTD_DStreamOutSize(), limit + 1 - done));
    ZSTD_outBuffer output{bytes.data(), bytes.size(), done};
    const size_t hint = ZSTD_decompressStream(context.get(), &output, &input);
    if (ZSTD_isError(hint) != 0 || output.pos > limit) return std::nullopt;
    has_more = input.pos < input.size || (hint != 0 && output.pos == output.size);
    bytes.resize(output.pos);
  }
  return bytes;
}

using google::protobuf::util::TimeUtil;

constexpr std::string_view kProgramPath = "granary-task";
constexpr std::string_view kPtxasPath = "ptxas";
constexpr std::string_view kRequestPath = "request";
constexpr size_t kMaxMessageBytes = 1000;

std::optional<SizedDigest> PtxasDigest(const TaskProgram& program) {
  return program.ptxas.transform([](const ProgramFile& file) { return file.digest; });
}

// Returns the programs with the paths that they have in an input root.
TaskProgram InRoot(const SizedDigest& program, const std::optional<SizedDigest>& ptxas) {
  return {{kProgramPath, program}, ptxas.transform([](const SizedDigest& digest) {
            return ProgramFile{kPtxasPath, digest};
          })};
}

reapi::Command TaskCommand(const TaskProgram& in_root, const reapi::Platform& platform,
                           Cargo cargo) {
  reapi::Command command;
  command.add_arguments(Format("./{}", kProgramPath));
  for (const std::string& argument : in_root.Arguments()) command.add_arguments(argument);
  if (cargo == Cargo::kBundle) command.add_arguments(kBundleFlag);
  command.add_arguments(kRequestPath);
  command.add_arguments(kResultPath);
  // Servers differ in which of the two they read, as they do for the platform.
  command.add_output_files(kResultPath);
  command.add_output_paths(kResultPath);
  if (!platform.properties().empty()) *command.mutable_platform() = platform;
  return command;
}

reapi::Directory TaskRoot(const TaskProgram& in_root, const SizedDigest& request) {
  std::vector<ProgramFile> files = in_root.Files();
  files.push_back({kRequestPath, request});
  reapi::Directory root;
  for (const auto& [path, digest] : files) {
    reapi::FileNode& file = *root.add_files();
    file.set_name(path.string());
    *file.mutable_digest() = ToProto(digest);
    file.set_is_executable(path != kRequestPath);
  }
  return root;
}

double Seconds(const auto& time) {
  return static_cast<double>(time.seconds()) + time.nanos() * 1e-9;
}

double SecondsBetween(const google::protobuf::Timestamp& start,
                      const google::protobuf::Timestamp& end) {
  return start.seconds() == 0 ? 0 : std::max(Seconds(end) - Seconds(start), 0.0);
}

}  // namespace

reapi::Digest ToProto(const SizedDigest& digest) {
  reapi::Digest proto;
  proto.set_hash(digest.digest.Hex());
  proto.set_size_bytes(digest.size);
  return proto;
}

Result<SizedDigest> FromProto(const reapi::Digest& digest) {
  SizedDigest parsed{.size = digest.size_bytes()};
  const std::string& hex = digest.hash();
  for (size_t i = 0; i < parsed.digest.bytes.size() && 2 * i + 2 <= hex.size(); ++i) {
    std::from_chars(&hex[2 * i], &hex[2 * i + 2], parsed.digest.bytes[i], 16);
  }
  if (parsed.digest.Hex() != hex || parsed.size < 0)
    return Fail("a digest is not a SHA-256 and a size");
  if (parsed.size > kMaxDigestSize)
    return Fail("a blob is above the limit of {} bytes", kMaxDigestSize);
  return parsed;
}

std::string Print(const SizedDigest& digest) {
  return Format("{}/{}", digest.digest.Hex(), digest.size);
}

std::string Compress(std::string_view bytes, reapi::Compressor compressor) {
  if (compressor == reapi::IDENTITY) return std::string(bytes);
  std::string frame(ZSTD_compressBound(bytes.size()), '\0');
  const size_t size = ZSTD_compress(frame.data(), frame.size(), bytes.data(), bytes.size(), 1);
  GRANARY_CHECK(ZSTD_isError(size) == 0);
  frame.resize(size);
  return frame;
}

std::optional<std::string> Unpack(std::string data, reapi::Compressor compressor,
                                  const SizedDigest& digest) {
  std::optional<std::string> bytes;
  if (compressor == reapi::IDENTITY)
    bytes = std::move(data);
  else if (compressor == reapi::ZSTD)
    bytes = Decompress(data, digest.size);
  if (bytes && SizedDigest::Of(*bytes) != digest) bytes.reset();
  return bytes;
}

TaskAction MakeAction(const TaskProgram& program, const SizedDigest& request,
                      const Platform& platform, Cargo cargo) {
  reapi::Action action;
  action.set_do_not_cache(cargo != Cargo::kTask);
  for (const auto& [name, value] : platform) {
    reapi::Platform::Property& property = *action.mutable_platform()->add_properties();
    property.set_name(name);
    property.set_value(value);
  }
  const TaskProgram in_root = InRoot(program.digest, PtxasDigest(program));
  TaskAction task{.command = TaskCommand(in_root, action.platform(), cargo).SerializeAsString(),
                  .root = TaskRoot(in_root, request).SerializeAsString()};
  *action.mutable_command_digest() = ToProto(SizedDigest::Of(task.command));
  *action.mutable_input_root_digest() = ToProto(SizedDigest::Of(task.root));
  task.action = action.SerializeAsString();
  return task;
}

Result<ActionParts> PartsOf(const reapi::Command& command, const reapi::Directory& root,
                            const TaskProgram& program) {
  const auto refusal =
      Fail("this executor runs only the tasks of granary, not other commands or inputs");
  if (root.files_size() != 2 && root.files_size() != 3) return refusal;
  std::vector<SizedDigest> digests;
  for (const reapi::FileNode& file : root.files())
    digests.push_back(GRANARY_TRY(FromProto(file.digest())));
  const TaskProgram wanted =
      InRoot(digests[0], digests.size() == 3 ? std::optional(digests[1]) : std::nullopt);
  const Cargo cargo =
      std::ranges::contains(command.arguments(), kBundleFlag) ? Cargo::kBundle : Cargo::kTask;
  if (command.SerializeAsString() !=
          TaskCommand(wanted, command.platform(), cargo).SerializeAsString() ||
      root.SerializeAsString() != TaskRoot(wanted, digests.back()).SerializeAsString())
    return refusal;
  if (wanted.digest != program.digest) {
    return Fail("this executor has build {:.12} of granary, and the client has build {:.12}",
                program.digest.digest.Hex(), wanted.digest.digest.Hex());
  }
  if (wanted.ptxas && PtxasDigest(program) != wanted.ptxas->digest) {
    return Fail(
        "this executor has {}, and the client has ptxas {:.12}",
        program.ptxas ? Format("ptxas {:.12}", program.ptxas->digest.digest.Hex()) : "no ptxas",
        wanted.ptxas->digest.digest.Hex());
  }
  Platform platform;
  for (const auto& property : command.platform().properties())
    platform[property.name()] = property.value();
  return ActionParts{wanted, digests.back(), std::move(platform), cargo};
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
  const reapi::ExecutedActionMetadata& times = result.execution_metadata();
  if (times.has_virtual_execution_duration())
    return std::max(Seconds(times.virtual_execution_duration()), 0.0);
  return SecondsBetween(times.execution_start_timestamp(), times.execution_completed_timestamp());
}

double SecondsQueued(const reapi::ActionResult& result) {
  const reapi::ExecutedActionMetadata& times = result.execution_metadata();
  return SecondsBetween(times.queued_timestamp(), times.worker_start_timestamp());
}

google::rpc::Status MissingInputs(std::span<const SizedDigest> blobs) {
  google::rpc::PreconditionFailure failure;
  for (const SizedDigest& blob : blobs) {
    auto& violation = *failure.add_violations();
    violation.set_type("MISSING");
    violation.set_subject("blobs/" + Print(blob));
  }
  google::rpc::Status status;
  status.set_code(grpc::FAILED_PRECONDITION);
  status.set_message("an input of the action is missing");
  GRANARY_CHECK(status.add_details()->PackFrom(failure));
  return status;
}

}  // namespace granary
