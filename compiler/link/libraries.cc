#include "compiler/link/libraries.h"

#include <fcntl.h>
#include <lld/Common/Driver.h>
#include <llvm/Object/ArchiveWriter.h>
#include <llvm/Support/CrashRecoveryContext.h>
#include <unistd.h>

#include <array>
#include <thread>
#include <vector>

#include "support/memory_file.h"

LLD_HAS_DRIVER(elf)

namespace granary {
namespace {

// lld reads only paths, so its inputs are put in anonymous files that live as long as this does.
class MemoryFiles {
 public:
  // Returns the new file's path.
  Result<std::string> Add(std::string_view bytes) {
    return PathOf(files_.emplace_back(GRANARY_TRY(MakeMemoryFile(bytes))));
  }

 private:
  std::vector<Descriptor> files_;
};

std::string ReadUntilClosed(const Descriptor& pipe) {
  std::string bytes;
  std::array<char, 1 << 16> chunk;
  while (const ssize_t count = read(*pipe, chunk.data(), chunk.size())) {
    GRANARY_CHECK(count > 0 || errno == EINTR);
    if (count > 0) bytes.append(chunk.data(), count);
  }
  return bytes;
}

Status RunLld(const std::vector<std::string>& arguments, const Descriptor& output) {
  const std::string output_path = PathOf(output);
  std::vector<const char*> argv = {"ld.lld", "-o", output_path.c_str()};
  for (const std::string& argument : arguments) argv.push_back(argument.c_str());
  std::string log;
  llvm::raw_string_ostream stream(log);
  // Without crash recovery, a fatal error in lld exits the process, and the log is lost.
  llvm::CrashRecoveryContext::Enable();
  const lld::Result result = lld::lldMain(argv, stream, stream, {{lld::Gnu, &lld::elf::link}});
  llvm::CrashRecoveryContext::Disable();
  if (!result.canRunAgain) Bug(Format("lld crashed: {}", log));
  if (result.retCode != 0) return Fail("{}", log.substr(0, log.find('\n')));
  return {};
}

// The output goes through a pipe: beside a regular file, lld would make a temporary one. Each link
// gets a new thread, because lld frees its input sections and symbols only when its thread ends.
Result<std::string> CaptureLld(const std::vector<std::string>& arguments) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return Fail("cannot make a pipe: {}", LastSystemError());
  const Descriptor read_end(ends[0]);
  Status status;
  std::jthread linker([&] { status = RunLld(arguments, Descriptor(ends[1])); });
  std::string output = ReadUntilClosed(read_end);
  linker.join();
  GRANARY_TRY(status);
  return output;
}

}  // namespace

Result<std::string> MakeStaticLibrary(std::span<const NamedObject> objects) {
  std::vector<llvm::NewArchiveMember> members;
  for (const NamedObject& object : objects) {
    members.emplace_back(llvm::MemoryBufferRef(object.bytes, object.name));
  }
  auto archive = llvm::writeArchiveToBuffer(members, llvm::SymtabWritingMode::NormalSymtab,
                                            llvm::object::Archive::K_GNU, /*Deterministic=*/true,
                                            /*Thin=*/false);
  if (!archive) return Fail("{}", llvm::toString(archive.takeError()));
  return (*archive)->getBuffer().str();
}

Result<std::string> MakeSharedLibrary(std::string_view soname, std::string_view static_library,
                                      std::span<const std::string_view> imports,
                                      Undefined undefined, std::string_view script) {
  MemoryFiles files;
  const std::string archive = GRANARY_TRY(files.Add(static_library));
  std::vector<std::string> arguments = {
      "--shared",
      Format("--soname={}", soname),
      undefined == Undefined::kRefused ? "-zdefs" : "-zundefs",
      "-znoexecstack",
      "-znow",
      "--eh-frame-hdr",
      "--gc-sections",
      "--build-id",
      "--fatal-warnings",
      "--threads=1",
      "--whole-archive",
      archive,
      "--as-needed",
  };
  for (const std::string_view library : imports) {
    arguments.push_back(GRANARY_TRY(files.Add(library)));
  }
  if (!script.empty()) arguments.push_back("--script=" + GRANARY_TRY(files.Add(script)));
  return CaptureLld(arguments);
}

}  // namespace granary
