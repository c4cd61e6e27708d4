// A store as the Remote Execution API sees it: blobs by digest, and results by action. Both are
// rows beside those of local builds, under one bound. Whatever is found counts as used.
// Thread-safe.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cache/held_store.h"
#include "remote/action.h"
#include "remote/task_program.h"

namespace granary {

// Rows that are written together.
class Rows {
 public:
  // The caller has checked that `digest` is that of `bytes`.
  void AddBlob(const SizedDigest& digest, std::string bytes);
  void AddResult(const SizedDigest& action, const reapi::ActionResult& result);
  // The action's result, and the blob that it names.
  void AddTaskResult(const SizedDigest& action, const CachedResult& output);
  // Where a local build would keep it.
  void AddLocalResult(CacheEntry entry) { entries_.push_back(std::move(entry)); }

  std::span<const CacheEntry> entries() const { return entries_; }

 private:
  std::vector<CacheEntry> entries_;
};

class Storage {
 public:
  // The programs' blobs, like the empty one, are always there and take no room.
  Storage(HeldStore& store, TaskProgram program) : store_(store), program_(std::move(program)) {}

  HeldStore& store() const { return store_; }
  const TaskProgram& program() const { return program_; }
  int64_t MaxBlobBytes() const;

  Status Write(const Rows& rows) const;

  bool HasBlob(const SizedDigest& digest) const;
  std::optional<std::string> ReadBlob(const SizedDigest& digest) const;
  // Calls `visit` once for each distinct directory that is there, the root first, for as long as it
  // returns true. Returns whether it saw them all.
  bool WalkTree(const SizedDigest& root,
                const std::function<bool(const reapi::Directory&)>& visit) const;

  // A miss unless every blob that it names is there.
  std::optional<reapi::ActionResult> FindResult(const SizedDigest& action) const;
  // Gives the output files with these paths their contents, as far as those are small.
  void Inline(const google::protobuf::RepeatedPtrField<std::string>& paths,
              reapi::ActionResult& result) const;

 private:
  // Null unless it is one of the programs.
  const ProgramFile* ProgramWith(const SizedDigest& digest) const;
  bool Has(const reapi::Digest& digest) const;
  bool HasFiles(const reapi::Directory& directory) const;
  bool HasAll(const reapi::OutputDirectory& output) const;

  HeldStore& store_;
  TaskProgram program_;
};

}  // namespace granary
