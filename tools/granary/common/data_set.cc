#include "tools/granary/common/data_set.h"

#include <algorithm>

#include "compiler/onnx/file/tensor_file.h"
#include "support/file.h"
#include "support/output_guard.h"
#include "support/user_file.h"
#include "tools/model_io/npy.h"

namespace granary {
namespace {

std::vector<std::filesystem::path> FilesFor(const std::filesystem::path& folder,
                                            std::string_view prefix, size_t number) {
  std::vector<std::filesystem::path> found;
  for (const std::string_view extension : {".pb", ".npy"}) {
    const std::filesystem::path path = folder / Format("{}_{}{}", prefix, number, extension);
    if (std::error_code unreadable; std::filesystem::exists(path, unreadable))
      found.push_back(path);
  }
  return found;
}

std::string TypeText(const LoadedModel::Port& port) {
  std::vector<std::string> extents;
  for (const int64_t extent : port.shape) {
    extents.push_back(extent < 0 ? port.axis_names[extents.size()] : std::to_string(extent));
  }
  return Format("{}[{}]", Name(port.dtype), Join(extents, ", "));
}

bool Matches(const TensorData& tensor, const LoadedModel::Port& port) {
  return tensor.dtype == port.dtype &&
         std::ranges::equal(tensor.shape, port.shape, [](int64_t extent, int64_t expected) {
           return expected < 0 || extent == expected;
         });
}

}  // namespace

Result<TensorData> ReadTensor(const std::filesystem::path& path) {
  return HasExtension(path, ".npy") ? ReadNpy(path) : ReadTensorFile(path);
}

bool HasTensor(const std::filesystem::path& folder, std::string_view prefix, size_t number) {
  return !FilesFor(folder, prefix, number).empty();
}

Result<TensorFiles> ReadTensors(const std::filesystem::path& folder, std::string_view prefix,
                                const std::vector<LoadedModel::Port>& ports) {
  GRANARY_TRY(ListFolder(folder));  // So that a missing folder is not taken for an empty one.
  TensorFiles files;
  for (const LoadedModel::Port& port : ports) {
    const size_t number = files.paths.size();
    const std::vector<std::filesystem::path> found = FilesFor(folder, prefix, number);
    if (found.size() != 1) {
      return Fail("{0}: {1} '{2}' needs either {1}_{3}.pb or {1}_{3}.npy, and there is {4}",
                  folder.string(), prefix, port.name, number,
                  found.empty() ? "neither" : "one of each");
    }
    const std::filesystem::path& path = files.paths.emplace_back(found.front());
    const TensorData& tensor = files.tensors.emplace_back(GRANARY_TRY(ReadTensor(path)));
    if (!Matches(tensor, port)) {
      return Fail("{}: {} '{}' must be {}, not {}[{}]", path.string(), prefix, port.name,
                  TypeText(port), Name(tensor.dtype), Join(tensor.shape, ", "));
    }
  }
  if (const auto extra = FilesFor(folder, prefix, ports.size()); !extra.empty()) {
    return Fail("{}: the model has no {} {}", extra.front().string(), prefix, ports.size());
  }
  return files;
}

Status WriteOutputs(const std::filesystem::path& folder, std::string_view extension,
                    const std::vector<LoadedModel::Port>& ports,
                    const std::vector<TensorData>& tensors) {
  const auto path_of = [&](size_t i) { return folder / Format("output_{}{}", i, extension); };
  OutputGuard guard;
  for (size_t i = 0; i < tensors.size(); ++i) GRANARY_TRY(guard.Claim(path_of(i)));
  GRANARY_TRY(MakeFolder(folder));
  for (size_t i = 0; i < tensors.size(); ++i) {
    const std::filesystem::path path = path_of(i);
    GRANARY_TRY(extension == ".npy" ? WriteNpy(path, tensors[i])
                                    : WriteTensorFile(path, tensors[i], ports[i].name));
  }
  return {};
}

}  // namespace granary
