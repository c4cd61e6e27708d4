#include "compiler/weights/weights_layout.h"

#include "ir/graph/text.h"

namespace granary {

std::string Describe(const WeightsLayout& layout) {
  std::string text;
  for (const StoredTensor& tensor : layout.tensors) {
    text += Format("{}: {}{}\n", tensor.offset, Print(layout.source[tensor.value].info),
                   Describe(tensor.layout));
  }
  return text;
}

}  // namespace granary
