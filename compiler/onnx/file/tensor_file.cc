#include "compiler/onnx/file/tensor_file.h"

#include <string>

#include "compiler/onnx/file/external_data.h"
#include "compiler/onnx/file/tensor_proto.h"
#include "ir/encoding.h"
#include "support/file.h"
#include "support/input_files.h"

namespace granary {

Result<TensorData> ReadTensorFile(const std::filesystem::path& path) {
  InputFiles files;
  const SharedBytes bytes = GRANARY_TRY(files.Map(path));
  if (bytes.view.empty()) return Fail("{}: the file is empty", path.string());
  onnx_import::ExternalData external_data(path, {}, files);
  auto tensor = onnx_import::DecodeTensor(bytes, external_data);
  if (tensor && tensor->data)
    tensor->data->bytes = SharedBytes::Own(std::string(tensor->data->bytes.view));
  GRANARY_TRY(files.CheckUnchanged());
  if (!tensor) return Fail("{}: not an ONNX tensor: {}", path.string(), tensor.error().message);
  return WithContext(path.string(), tensor->data).transform(Unpacked);
}

Status WriteTensorFile(const std::filesystem::path& path, const TensorData& tensor,
                       std::string_view name) {
  const std::string bytes = onnx_import::EncodeTensor(tensor, name);
  if (bytes.empty()) return Fail("cannot write {}: a .pb file holds under 2 GiB", path.string());
  return WriteFile(path, bytes);
}

}  // namespace granary
