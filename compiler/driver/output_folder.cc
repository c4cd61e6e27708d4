#include "compiler/driver/output_folder.h"

#include "support/interrupt.h"

namespace granary {

Result<PendingFile*> OutputFolder::Start(const std::string& name) {
  GRANARY_TRY(MakeFolder(path_));
  return &files_.emplace_back(GRANARY_TRY(PendingFile::Create(path_ / name)));
}

Status OutputFolder::Add(const std::string& name, std::string_view bytes) {
  return GRANARY_TRY(Start(name))->Append(bytes);
}

Status OutputFolder::Commit() {
  const HeldInterrupt interrupt;
  for (PendingFile& file : files_) GRANARY_TRY(file.Commit());
  return {};
}

}  // namespace granary
