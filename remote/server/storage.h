// Presents a store as the Remote Execution API sees it: blobs by digest, and results by action.
// Both are stored beside the results of local builds, under one size limit. Whatever is found
// counts as used, for eviction. It is thread-safe.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cache/exclusive_store.h"
#include "remote/protocol.h"
#include "remote/task_program.h"

namespace granary {

// Collects rows for one atomic write.
class RowBatch {
 public:
  // The caller has checked that `digest` is that of `bytes`.
  void AddBlob(const SizedDigest& digest, std::string bytes);
  void AddResult(const SizedDigest& action, const reapi::ActionResult& result);
  // Adds a task's output as a blob, and the action's result that names it.
  void AddTaskResult(const SizedDigest& action, const CachedResult& output);
  // Adds a result under the key that a local build looks it up by.
  void AddLocalResult(CacheEntry entry) { entries_.push_back(std::move(entry)); }

  std::span<const CacheEntry> entries() const { return entries_; }

 private:
  std::vector<CacheEntry> entries_;
};

class Storage {
 public:
  // The programs' blobs, like the empty blob, always exist and take no room in the store.
  Storage(ExclusiveStore& store, TaskProgram program)
      : store_(store), program_(std::move(program)) {}

  ExclusiveStore& store() const { return store_; }
  const TaskProgram& program() const { return program_; }
  int64_t MaxBlobBytes() const;

  Status Write(const RowBatch& rows) const;

  bool HasBlob(const SizedDigest& digest) const;
  std::optional<std::string> ReadBlob(const SizedDigest& digest) const;
  // Calls `visit` once for each distinct stored directory, the root first, until it returns false.
  // Returns whether every directory was found and visited.
  bool WalkTree(const SizedDigest& root,
                const std::function<bool(const reapi::Directory&)>& visit) const;

  // Returns the action's result, or nothing unless every blob that it names is stored too.
  std::optional<reapi::ActionResult> FindResult(const SizedDigest& action) const;
  // Copies the contents of the output files with these paths into `result`, up to 1 MiB in all.
  void Inline(const google::protobuf::RepeatedPtrField<std::string>& paths,
              reapi::ActionResult& result) const;

 private:
  // Returns the program that has this digest, or null.
  const ProgramFile* ProgramWith(const SizedDigest& digest) const;
  bool Has(const reapi::Digest& digest) const;
  bool HasFiles(const reapi::Directory& directory) const;
  bool HasAll(const reapi::OutputDirectory& output) const;

  ExclusiveStore& store_;
  TaskProgram program_;
};

}  // namespace granary
