#include "support/user_file.h"

#include <strings.h>

#include "support/input_files.h"

namespace granary {

Result<SharedBytes> ReadUserFile(const std::filesystem::path& path) {
  InputFiles files;
  const SharedBytes mapped = GRANARY_TRY(files.Map(path));
  return files.IfUnchanged<SharedBytes>(SharedBytes::Own(std::string(mapped.view)));
}

Result<std::string> ReadUserText(const std::filesystem::path& path) {
  const SharedBytes file = GRANARY_TRY(ReadUserFile(path));
  std::string_view bytes = file.view;
  if (bytes.contains('\0'))
    return Fail("{}: it is a binary file, or UTF-16; save text as UTF-8", path.string());
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (bytes.starts_with(kByteOrderMark)) bytes.remove_prefix(kByteOrderMark.size());

  std::string text;
  text.reserve(bytes.size());
  for (char before = '\0'; const char byte : bytes) {
    if (byte != '\n' || before != '\r') text += byte == '\r' ? '\n' : byte;
    before = byte;
  }
  return text;
}

Status CheckFormatVersion(uint64_t version, uint64_t newest, std::string_view label) {
  if (version <= newest) return {};
  return Fail("it is for a newer Granary: it has {0} {1}, and this reads {0} {2}", label, version,
              newest);
}

bool HasExtension(const std::filesystem::path& path, const char* extension) {
  return strcasecmp(path.extension().c_str(), extension) == 0;
}

}  // namespace granary
