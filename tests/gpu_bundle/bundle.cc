#include "tests/gpu_bundle/bundle.h"

#include <sstream>

#include "support/file.h"
#include "tools/model_io/compare.h"

namespace granary::gpu_bundle {

size_t StoredTensor::WholeBytes() const {
  size_t bytes = ByteSize(tensor.dtype);
  for (const int64_t extent : tensor.shape) bytes *= extent;
  return bytes;
}

TensorData StoredTensor::Repeated() const {
  std::string bytes;
  const size_t whole = WholeBytes();
  while (bytes.size() < whole) bytes += tensor.bytes.view.substr(0, whole - bytes.size());
  return {tensor.dtype, tensor.shape, SharedBytes::Own(std::move(bytes))};
}

Result<double> StoredTensor::Check(const TensorData& actual, double tolerance) const {
  if (step == 1 || actual.dtype != tensor.dtype || actual.shape != tensor.shape)
    return Compare(actual, tensor, tolerance);
  const size_t size = ByteSize(tensor.dtype);
  std::string bytes;
  for (size_t at = 0; at < actual.bytes.view.size(); at += step * size)
    bytes += actual.bytes.view.substr(at, size);
  const std::vector<int64_t> shape = {tensor.ElementCount()};
  return WithContext(Format("counting in steps of {}", step),
                     Compare({tensor.dtype, shape, SharedBytes::Own(std::move(bytes))},
                             {tensor.dtype, shape, tensor.bytes}, tolerance));
}

Result<std::vector<Case>> ReadCases(const std::filesystem::path& bundle) {
  const std::filesystem::path path = bundle / "cases.txt";
  std::istringstream lines{std::string(GRANARY_TRY(MapFile(path)).view)};
  std::vector<Case> cases;
  for (std::string line; std::getline(lines, line);) {
    Case& last = cases.emplace_back();
    std::istringstream words(line);
    words >> last.name >> last.precision >> last.tolerance >> last.sample_count >>
        last.operations >> last.peer;
    if (!words || last.sample_count < 1)
      return Fail("{}: line {} is damaged", path.string(), cases.size());
  }
  return cases;
}

Result<Sample> ReadSample(const std::filesystem::path& folder, int number) {
  const std::filesystem::path path = folder / Format("sample_{}", number);
  const SharedBytes file = GRANARY_TRY(MapFile(path));
  const auto damaged = Fail("{} is damaged", path.string());
  Sample sample;
  for (size_t at = 0; at < file.view.size();) {
    const size_t end = file.view.find('\n', at);
    std::istringstream words{std::string(file.view.substr(at, end - at))};
    std::string role;
    std::string type;
    size_t bytes = 0;
    StoredTensor stored;
    words >> role >> type >> bytes >> stored.step;
    const std::optional<DType> dtype = DTypeNamed(type);
    if (!words || !dtype || end == std::string_view::npos || bytes >= file.view.size() - end)
      return damaged;
    stored.tensor = {*dtype, {}, file.Slice(end + 1, bytes)};
    for (int64_t extent = 0; words >> extent;) stored.tensor.shape.push_back(extent);
    if (stored.step == 0 || (bytes == 0 && stored.WholeBytes() > 0)) return damaged;
    if (role == "output") {
      sample.outputs.push_back(stored);
    } else {
      (role == "input" ? sample.inputs : sample.weights).push_back(stored.Repeated());
    }
    at = end + 1 + bytes;
  }
  if (sample.outputs.empty()) return damaged;
  return sample;
}

}  // namespace granary::gpu_bundle
