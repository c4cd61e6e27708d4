#include "compiler/weights/weights_layout.h"

#include "ir/graph/extents.h"
#include "ir/graph/text.h"

namespace granary {

int64_t StoredBytes(const StructInfo& info, int64_t panel_width) {
  if (panel_width == 0) return ByteSize(info);
  StructInfo padded = info;
  padded.shape.back() = CeilDiv(info.shape.back(), panel_width) * panel_width;
  return ByteSize(padded);
}

std::string Describe(const WeightsLayout& layout) {
  std::string text;
  for (const StoredTensor& tensor : layout.tensors) {
    text += Format("{}: {}", tensor.offset, Print(layout.source[tensor.value].info));
    text += tensor.panel_width == 0 ? "\n" : Format(" in panels of {}\n", tensor.panel_width);
  }
  return text;
}

}  // namespace granary
