// These have no formula for one element, so each is written as loops.

#include "compiler/lower/program_builder.h"
#include "ir/expr/text.h"

namespace granary {
namespace {

// A tensor as [outer, length, inner], with the operation along the middle axis.
struct Lines {
  Expr outer;
  Expr length;
  Expr inner;

  static Lines Along(std::span<const Expr> shape, int64_t axis) {
    return {ElementCount(shape.first(axis)), shape[axis], ElementCount(shape.subspan(axis + 1))};
  }
};

std::string Accumulate(const std::string& y, const Operation& x, const Lines& lines,
                       ExprKind combiner) {
  return Format(R"({{
    parallel outer < {2} {{
      let length = {3}
      let inner = {4}
      thread {6} totals[{4}]
      for i < length {{
        for c < inner {{
          let at = (outer * length + i) * inner + c
          let term = {6}({1}[at])
          if equal(i, 0) {{ totals[c] = term }} else {{ totals[c] = {5}(totals[c], term) }}
          {0}[at] = {7}(totals[c])
        }}
      }}
    }}
  }})",
                y, x.name, Print(lines.outer), Print(lines.length), Print(lines.inner),
                Name(combiner), Name(RunningType(combiner, x.dtype)), Name(x.dtype));
}

// A merge sort from the bottom up, between the two halves of `order`. Forty passes are enough for
// kMaxElements.
std::string Sort(const std::string& y, const std::string& x, const Lines& lines, bool descends) {
  const std::string right_is_first =
      Format("or(less({0}, {1}), and(equal({0}, {0}), not(equal({1}, {1}))))",
             descends ? "left_key" : "right_key", descends ? "right_key" : "left_key");
  return Format(R"({{
    parallel line < {2} {{
      let length = {3}
      let inner = {4}
      let start = floor_div(line, inner) * length * inner + floor_mod(line, inner)
      thread i64 order[2 * ({3})]
      registers i64 sorted_width[1]
      registers i64 sorted_half[1]
      for i < length {{ order[i] = i }}
      sorted_width[0] = 1
      sorted_half[0] = 0
      for pass < 40 {{
        let width = sorted_width[0]
        let from = sorted_half[0]
        if less(width, length) {{
          for pair < floor_div(length + 2 * width - 1, 2 * width) {{
            let first = pair * 2 * width
            let middle = min(first + width, length)
            let end = min(middle + width, length)
            registers i64 next_left[1]
            next_left[0] = first
            for i < end - first {{
              let left = next_left[0]
              let right = middle + i - (left - first)
              let left_position = order[from + min(left, length - 1)]
              let right_position = order[from + min(right, length - 1)]
              let left_key = {1}[start + left_position * inner]
              let right_key = {1}[start + right_position * inner]
              let takes_right = and(less(right, end), or(equal(left, middle), {5}))
              order[length - from + first + i] = select(takes_right, right_position, left_position)
              next_left[0] = select(takes_right, left, left + 1)
            }}
          }}
          sorted_width[0] = 2 * width
          sorted_half[0] = length - from
        }}
      }}
      for i < length {{ {0}[start + i * inner] = order[sorted_half[0] + i] }}
    }}
  }})",
                y, x, Print(lines.outer * lines.inner), Print(lines.length), Print(lines.inner),
                right_is_first);
}

// What a scatter does with the old element and the update.
std::string Updated(Op op, const std::string& old, const std::string& update) {
  if (op == Op::kScatter) return update;
  return Format("{}({}, {})", Name(op).substr(Name(Op::kScatter).size() + 1), old, update);
}

std::string Scatter(const std::string& y, Op op, const std::vector<const Operation*>& inputs) {
  const Shape shape = Extents(inputs[0]->axes);
  return Format(R"({{
    for i < {4} {{ {0}[i] = {1}[i] }}
    for update < {3} {{
      let rows = {5}
      let columns = {6}
      let position = {2}[update]
      let row = checked_index(select(less(position, 0), position + rows, position), rows)
      for c < columns {{ {0}[row * columns + c] = {7} }}
    }}
  }})",
                y, inputs[0]->name, inputs[1]->name, Print(inputs[1]->axes[0].extent),
                Print(ElementCount(shape)), Print(shape[0]), Print(shape[1]),
                Updated(op, y + "[row * columns + c]", inputs[2]->name + "[update * columns + c]"));
}

}  // namespace

Tensor DefineSequential(ProgramBuilder& builder, const Node& node, std::span<const Tensor> inputs) {
  return builder.Hybrid(Name(node.op), node.info.dtype, node.info.shape, [&](const std::string& y) {
    std::vector<const Operation*> sources;
    for (const Tensor input : inputs) sources.push_back(&builder.program[input]);
    if (IsScatter(node.op)) return Scatter(y, node.op, sources);

    const Lines lines = Lines::Along(node.info.shape, node.attributes.axis);
    if (node.op == Op::kArgSort) return Sort(y, sources[0]->name, lines, node.attributes.descends);
    return Accumulate(y, *sources[0], lines,
                      node.op == Op::kCumulativeSum ? ExprKind::kAdd : ExprKind::kMul);
  });
}

}  // namespace granary
