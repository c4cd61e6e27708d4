#include "tests/gpu_bundle/run_case.h"

#include <algorithm>
#include <chrono>

#include "support/median.h"
#include "tests/gpu_bundle/device_model.h"
#include "tests/gpu_bundle/peers.h"
#include "tools/model_io/loaded_model.h"

namespace granary::gpu_bundle {
namespace {

// Returns the median microseconds of each call. The calls alternate, so that all see the same clock
// speeds and temperatures.
Result<std::vector<double>> TimeInTurns(const std::vector<BoundCall>& calls) {
  using Clock = std::chrono::steady_clock;
  constexpr int kWarmingRounds = 2;
  constexpr int kRounds = 7;
  constexpr std::chrono::milliseconds kTurn{40};
  std::vector<std::vector<double>> times(calls.size());
  for (int round = -kWarmingRounds; round < kRounds; ++round) {
    for (size_t i = 0; i < calls.size(); ++i) {
      for (Clock::time_point start = Clock::now(), end = start + kTurn; start < end;
           start = Clock::now()) {
        GRANARY_TRY(calls[i]());
        const std::chrono::duration<double, std::micro> taken = Clock::now() - start;
        if (round >= 0) times[i].push_back(taken.count());
      }
    }
  }
  std::vector<double> medians;
  for (const std::vector<double>& each : times) medians.push_back(Median(each));
  return medians;
}

// Returns the largest error.
Result<double> CheckOutputs(const std::vector<TensorData>& actual, const Sample& sample,
                            const Case& test) {
  if (actual.size() != sample.outputs.size())
    return Fail("there are {} outputs, expected {}", actual.size(), sample.outputs.size());
  double worst = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    const Result<double> error = sample.outputs[i].Check(actual[i], test.tolerance);
    worst = std::max(worst, GRANARY_TRY(WithContext(Format("output {}", i), error)));
  }
  return worst;
}

Result<double> CheckOnHost(LoadedModel& model, const Sample& sample, const Case& test) {
  return CheckOutputs(GRANARY_TRY(model.Run(sample.inputs)), sample, test);
}

struct DeviceSample {
  const Gpu& gpu;
  const Case& test;
  const Sample& sample;
  std::vector<DeviceTensor> inputs;
  std::vector<DeviceTensor> outputs;

  Status Upload() {
    for (const TensorData& input : sample.inputs) inputs.push_back(GRANARY_TRY(gpu.Upload(input)));
    for (const StoredTensor& output : sample.outputs) {
      const size_t bytes = output.WholeBytes();
      SharedHandle memory = GRANARY_TRY(gpu.Allocate(bytes));
      outputs.push_back({output.tensor.dtype, output.tensor.shape, bytes, std::move(memory)});
    }
    return {};
  }

  Result<double> Check(const BoundCall& run) const {
    for (const DeviceTensor& output : outputs) GRANARY_TRY(gpu.Poison(output));
    GRANARY_TRY(run());
    std::vector<TensorData> actual;
    for (const DeviceTensor& output : outputs) actual.push_back(GRANARY_TRY(gpu.Download(output)));
    return CheckOutputs(actual, sample, test);
  }

  std::string Speed(double microseconds) const {
    if (test.operations > 0)
      return Format("{:9.1f} us {:7.2f} TFLOP/s", microseconds,
                    test.operations / microseconds / 1e6);
    double bytes = 0;
    for (const DeviceTensor& input : inputs) bytes += input.bytes;
    for (const DeviceTensor& output : outputs) bytes += output.bytes;
    return Format("{:9.1f} us {:7.0f} GB/s", microseconds, bytes / microseconds / 1e3);
  }

  Result<Figures> TimeBesidePeer(const BoundCall& run) const {
    const CLibrary library = GRANARY_TRY(OpenPeer(test.peer));
    const DeviceTensor right =
        sample.weights.empty() ? inputs[1] : GRANARY_TRY(gpu.Upload(sample.weights[0]));
    const PeerCall call = GRANARY_TRY(BindPeer(gpu, library, test, inputs[0], right, outputs[0]));
    // It waits after each call, because a model's run does.
    const BoundCall peer = [&] { return call.enqueue().and_then(gpu.wait); };
    GRANARY_TRY(Check(peer));
    const std::vector<double> times = GRANARY_TRY(TimeInTurns({run, peer}));
    return Figures{Format("{}  {:6}{}  ratio {:.2f}", Speed(times[0]), test.peer, Speed(times[1]),
                          times[1] / times[0]),
                   times[0]};
  }

  Result<Figures> Time(const BoundCall& run) const {
    std::string remark;
    if (test.peer == "cuBLAS" || test.peer == "cuDNN") {
      Result<Figures> both = TimeBesidePeer(run);
      if (both) return both;
      remark = Format("  no {}: {}", test.peer, both.error().message);
    }
    const double microseconds = GRANARY_TRY(TimeInTurns({run}))[0];
    return Figures{Speed(microseconds) + remark, microseconds};
  }
};

}  // namespace

Result<Figures> RunCase(const Gpu& gpu, const std::filesystem::path& folder, const Case& test) {
  LoadedModel on_host = GRANARY_TRY(LoadedModel::Load(folder, "model", 1));
  const DeviceModel on_device = GRANARY_TRY(DeviceModel::Load(gpu, folder));
  double worst = 0;
  Figures timing;
  for (int number = 0; number < test.sample_count; ++number) {
    const auto note = [&](std::string_view way, const Result<double>& error) -> Status {
      worst =
          std::max(worst, GRANARY_TRY(WithContext(Format("sample {}, {}", number, way), error)));
      return {};
    };
    const Sample sample = GRANARY_TRY(ReadSample(folder, number));
    GRANARY_TRY(note("host tensors", CheckOnHost(on_host, sample, test)));

    DeviceSample device{gpu, test, sample};
    GRANARY_TRY(device.Upload());
    if (GRANARY_TRY(on_device.HasShapeFromData(device.inputs, device.outputs.size()))) continue;
    const BoundCall run = GRANARY_TRY(on_device.Bind(device.inputs, device.outputs));
    GRANARY_TRY(note("device tensors", device.Check(run)));
    if (test.IsTimed()) timing = GRANARY_TRY(device.Time(run));
    // This run replays the captured CUDA graph, and finds stale data from earlier runs in the
    // arena.
    GRANARY_TRY(note("device tensors again", device.Check(run)));
  }
  return Figures{Format("error {:.1e} of {:.1e}{}", worst, test.tolerance, timing.text),
                 timing.microseconds};
}

}  // namespace granary::gpu_bundle
