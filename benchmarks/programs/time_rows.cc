// Times a regressor in Granary or in ONNX Runtime, through the engine's C interface and with
// tensors that are described only once. It is linked with the compiled model, whose name is
// "model".
//
// Usage: time_rows ENGINE THREADS FEATURES, where ENGINE is "granary" or the path of ONNX Runtime's
// library. The current folder holds model.onnx, model.weights and rows.bin. It writes the rows'
// scores to scores.bin, and prints the median microseconds of three kinds of call: on one row after
// another, on the same row, and on all rows.

#define ORT_API_MANUAL_INIT

#include <dlfcn.h>
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <functional>
#include <memory>
#include <print>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "model.h"

namespace {

using Call = std::function<void()>;
// Returns a call that computes the scores `y` of the rows `x`, and that keeps both pointers.
using Engine = std::function<Call(std::span<float> x, std::span<float> y)>;

struct Shapes {
  Shapes(std::span<float> x, std::span<float> y)
      : input{std::ssize(y), std::ssize(x) / std::ssize(y)}, output{std::ssize(y), 1} {}

  std::array<int64_t, 2> input;
  std::array<int64_t, 2> output;
};

Engine OpenGranary(int threads) {
  GranaryModel* model = nullptr;
  GranaryPool* pool = nullptr;
  GranaryContext* context = nullptr;
  GranaryError error;
  if (model_load("model.weights", &model, &error) || model_create_pool(threads, &pool, &error) ||
      model_create_context(model, pool, &context, &error)) {
    throw std::runtime_error(error.message);
  }
  return [context](std::span<float> x, std::span<float> y) -> Call {
    const auto shapes = std::make_shared<Shapes>(x, y);
    GranaryTensor input = model_input(0)->tensor;
    GranaryTensor output = model_output(0)->tensor;
    input.data = x.data();
    input.shape = shapes->input.data();
    output.data = y.data();
    output.shape = shapes->output.data();
    return [context, shapes, input, output] {
      GranaryError error;
      if (model_run(context, &input, 1, &output, 1, &error))
        throw std::runtime_error(error.message);
    };
  };
}

Engine OpenOnnxRuntime(const char* path, int threads) {
  void* library = dlopen(path, RTLD_NOW);
  if (library == nullptr) throw std::runtime_error(dlerror());
  const auto base = reinterpret_cast<decltype(&OrtGetApiBase)>(dlsym(library, "OrtGetApiBase"));
  Ort::InitApi(base()->GetApi(ORT_API_VERSION));
  const auto environment = std::make_shared<Ort::Env>();
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(threads);
  const auto session = std::make_shared<Ort::Session>(*environment, "model.onnx", options);
  return [environment, session](std::span<float> x, std::span<float> y) -> Call {
    const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
    const auto tensor = [&](std::span<float> data, std::span<const int64_t> shape) {
      return std::make_shared<Ort::Value>(
          Ort::Value::CreateTensor(memory, data.data(), data.size(), shape.data(), shape.size()));
    };
    const Shapes shapes(x, y);
    return [&session = *session, input = tensor(x, shapes.input), output = tensor(y, shapes.output),
            source = session->GetInputNames().front(), result = session->GetOutputNames().front()] {
      const std::array names{source.c_str(), result.c_str()};
      session.Run(Ort::RunOptions(nullptr), &names[0], input.get(), 1, &names[1], output.get(), 1);
    };
  };
}

// Calls are timed in bursts, so that reading the clock does not count.
double MedianMicroseconds(int burst, const Call& call) {
  using namespace std::chrono;
  std::vector<double> samples;
  for (const auto end = steady_clock::now() + 100ms;
       steady_clock::now() < end || samples.size() < 3;) {
    const auto start = steady_clock::now();
    for (int i = 0; i < burst; ++i) call();
    samples.push_back(duration<double, std::micro>(steady_clock::now() - start).count() / burst);
  }
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 4) throw std::invalid_argument("usage: time_rows ENGINE THREADS FEATURES");
  const int threads = std::stoi(arguments[2]);
  const size_t features = std::stoul(arguments[3]);
  const Engine engine = std::string(arguments[1]) == "granary"
                            ? OpenGranary(threads)
                            : OpenOnnxRuntime(arguments[1], threads);

  std::vector<float> rows(std::filesystem::file_size("rows.bin") / sizeof(float));
  std::ifstream("rows.bin").read(reinterpret_cast<char*>(rows.data()), rows.size() * sizeof(float));
  std::vector<float> scores(rows.size() / features);
  std::vector<float> row(features);
  const Call on_one = engine(row, std::span(scores).first(1));
  size_t next = 0;
  const Call on_next = [&] {
    std::ranges::copy_n(&rows[next++ % scores.size() * features], features, row.begin());
    on_one();
  };

  constexpr int kBurst = 20;
  const double changing = MedianMicroseconds(kBurst, on_next);
  const double repeated = MedianMicroseconds(kBurst, on_one);
  const double all = MedianMicroseconds(1, engine(rows, scores));
  std::ofstream("scores.bin")
      .write(reinterpret_cast<const char*>(scores.data()), scores.size() * sizeof(float));
  std::println("{} {} {}", changing, repeated, all);
}
