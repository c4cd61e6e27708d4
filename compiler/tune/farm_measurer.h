// Both ends of measuring on a farm. A round travels as one action, which is never cached, to a
// worker that offers the processor as a platform property.
#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>

#include "compiler/tune/local_measurer.h"
#include "executor/bundle.h"

namespace granary {

inline constexpr std::string_view kProcessorProperty = "processor";

// The client's end. It is thread-safe, and never fails: a round that the farm does not answer is
// lost.
class FarmMeasurer final : public Measurer {
 public:
  // A round is given up after `patience` and a few times the longest round so far.
  FarmMeasurer(BundleExecutor& farm, std::string processor, size_t most_at_once, Seconds patience);

  // Two rounds for each worker that has answered keep those busy, and find any others. More would
  // only queue, and take the turns of the kernels that matter most.
  size_t Width() const override;
  // A scheduler hands out only some dozens of actions a second, however many workers it has.
  Seconds ShortestRound() const override { return Seconds(2); }
  Result<RoundResult> Run(const Round& round, const std::stop_token& stop) override;

 private:
  bool HasAnswered() const;
  Result<RoundResult> Send(const Round& round, const std::stop_token& stop);

  BundleExecutor& farm_;
  std::string processor_;
  size_t most_at_once_;
  Seconds patience_;
  mutable std::mutex mutex_;
  std::set<std::string> workers_;
  Seconds longest_{};
};

// The worker's end. It compiles a round's candidates itself, on `pool`, and takes nothing from a
// cache. It passes any other task on to the pool. One thread at a time may use it.
class MeasuringExecutor final : public Executor {
 public:
  // `name` must differ between the workers of a farm.
  MeasuringExecutor(std::unique_ptr<Executor> pool, std::string build_id,
                    const std::filesystem::path& measure_program, std::string processor,
                    std::string name);

  size_t Width() const override { return 1; }
  Result<TaskOutput> Run(std::string_view request, const std::stop_token& stop) override;

 private:
  std::unique_ptr<Executor> pool_;
  std::string build_id_;
  Runner runner_;
  std::string processor_;
  std::string name_;
};

}  // namespace granary
