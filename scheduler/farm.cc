#include "scheduler/farm.h"

#include <utility>

namespace granary {

// Calls `on_found` for each hit, and returns the indices of the misses.
Result<std::vector<size_t>> Farm::LookUp(std::span<const Job* const> jobs,
                                         const OnFound& on_found) {
  std::vector<std::optional<CachedResult>> answers(jobs.size());
  if (options_.cache != nullptr && !jobs.empty()) {
    std::vector<SizedDigest> keys;
    for (const Job* job : jobs) keys.push_back(SizedDigest::Of(job->request));
    if (auto found = options_.cache->LookUp(keys)) {
      answers = *std::move(found);
    } else {
      GRANARY_TRY(WarnOrFail(found.error(), "continuing without it"));
      options_.cache = nullptr;
    }
  }
  std::vector<size_t> misses;
  for (size_t i = 0; i < jobs.size(); ++i) {
    if (answers[i]) {
      on_found(i, {std::move(answers[i]->bytes), Source::kRemoteHit, answers[i]->seconds});
    } else {
      misses.push_back(i);
    }
  }
  return misses;
}

Status Farm::Obtain(std::span<const Job* const> jobs, const OnFound& on_found,
                    const OnFailed& on_failed) {
  const std::vector<size_t> misses = GRANARY_TRY(LookUp(jobs, on_found));
  if (options_.executor == nullptr || misses.empty()) return {};

  std::vector<std::string_view> requests;
  requests.reserve(misses.size());
  for (const size_t miss : misses) requests.emplace_back(jobs[miss]->request);
  options_.executor->Run(requests, [&](size_t index, Result<TaskOutput> output) {
    if (output) {
      const Source source = output->was_cached ? Source::kRemoteHit : Source::kCompiledRemotely;
      on_found(misses[index], {std::move(output->bytes), source, output->seconds});
    } else if (!WarnOrFail(output.error(), "compiling locally")) {
      return on_failed(misses[index], output.error());
    }
    return Executor::Next::kContinue;
  });
  return {};
}

Status Farm::Upload(std::span<const CacheEntry> entries) {
  if (options_.cache == nullptr || !options_.uploads || entries.empty()) return {};
  const Status written = options_.cache->Write(entries);
  if (written) return {};
  GRANARY_TRY(WarnOrFail(written.error(), "uploading no more"));
  options_.uploads = false;
  return {};
}

Status Farm::WarnOrFail(const Error& error, std::string_view consequence) {
  if (options_.is_required) return std::unexpected(error);
  if (const auto warn = std::exchange(warn_, nullptr))
    warn(Format("{}; {}", error.message, consequence));
  return {};
}

}  // namespace granary
