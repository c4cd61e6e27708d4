#include "compiler/schedule/common/panels.h"

#include <algorithm>

#include "compiler/schedule/common/variant.h"
#include "ir/expr/arithmetic.h"

namespace granary {

TensorData InPanels(const TensorData& tensor, int64_t width) {
  const int64_t count = tensor.ElementCount();
  if (width == 0 || count == 0) return {tensor.dtype, {count}, tensor.bytes};
  const int64_t columns = tensor.shape.back();
  const int64_t rows = count / columns;
  const int64_t size = CeilQuotient(columns, width) * rows * width;
  const int64_t together = InterleavedRows(tensor.dtype, ToShape(tensor.shape));
  const int64_t run = together == 1 ? width : 1;  // So many columns stay neighbours.
  const int64_t element = ByteSize(tensor.dtype);
  std::string bytes(size * element, '\0');
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; column += run) {
      const int64_t line = (column / width * rows) + row;
      const int64_t into =
          (((line / together * width) + (column % width)) * together) + (line % together);
      tensor.bytes.view.copy(&bytes[into * element], std::min(run, columns - column) * element,
                             ((row * columns) + column) * element);
    }
  }
  return {tensor.dtype, {size}, SharedBytes::Own(std::move(bytes))};
}

}  // namespace granary
