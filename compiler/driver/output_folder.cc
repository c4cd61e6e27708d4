#include "compiler/driver/output_folder.h"

#include <csignal>

namespace granary {

Result<PendingFile*> OutputFolder::Start(const std::string& name) {
  GRANARY_TRY(MakeFolder(path_));
  return &files_.emplace_back(GRANARY_TRY(PendingFile::Create(path_ / name)));
}

Status OutputFolder::Add(const std::string& name, std::string_view bytes) {
  return GRANARY_TRY(Start(name))->Append(bytes);
}

Status OutputFolder::Commit() {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  Status status;
  for (PendingFile& file : files_) {
    if (status) status = file.Commit();
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return status;
}

}  // namespace granary
