// A program as a schedule places it: which part of each stage exists at a time, and where.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/schedule/common/schedule.h"
#include "ir/loops/loops.h"
#include "ir/tensor/program.h"

namespace granary {

// Refers to a program, which must have one result and no hybrid, and to its schedule.
class Stages {
 public:
  // For each axis of a stage, the outer axis that it always equals, if there is one.
  using Pins = std::vector<std::optional<size_t>>;

  Stages(const TensorProgram& program, const Schedule& schedule);

  size_t Result() const { return program.results.front().operation; }
  size_t Source(const Expr& load) const { return numbers_.at(load.name()); }
  const Operation& operator[](size_t stage) const { return program.operations[stage]; }

  // The computes in one place, but for the result, which always comes last.
  std::vector<size_t> PlacedAt(Placement placement) const;

  const Pins& PinsOf(size_t stage) const { return pins_[stage]; }
  // Whether a kRoot stage other than the result needs it, which rules out kThread.
  bool IsReadOutside(size_t stage) const { return is_read_outside_[stage]; }
  // The axes that the stage's own nest runs over.
  std::vector<size_t> FreeAxes(size_t stage) const;

  // Zero if the stage is no packed parameter.
  int64_t PanelWidth(size_t stage) const { return panel_widths_[stage]; }
  // Of its panels, and 1 if it has none.
  int64_t InterleavedRows(size_t stage) const;
  // Of a placeholder or a stage with a nest.
  Buffer BufferOf(size_t stage) const;
  Expr Position(size_t stage, std::span<const Expr> at) const;

  const TensorProgram& program;
  const Schedule& schedule;

 private:
  void PinAxes();
  std::vector<size_t> StoredAxes(size_t stage) const;

  std::map<std::string, size_t> numbers_;
  std::vector<int64_t> panel_widths_;
  std::vector<Pins> pins_;
  std::vector<bool> is_read_outside_;
};

std::vector<Expr> LoadsIn(const Expr& expr);
bool Contains(const Expr& expr, ExprKind kind);
// Whether the data decides where a load reads.
bool IsIndirect(const Expr& load);

// The items at `positions`.
template <typename T>
std::vector<T> Pick(std::span<const T> items, const std::vector<size_t>& positions) {
  std::vector<T> picked;
  picked.reserve(positions.size());
  for (const size_t position : positions) picked.push_back(items[position]);
  return picked;
}

// The number of points that axes span, or for symbolic ones a guess above 1 for rules to go by.
int64_t Volume(const std::vector<Axis>& axes);

}  // namespace granary
