// A view of a program under a schedule. It answers which part of each stage exists at one time, and
// where an element is stored. Stages are numbered as the program's operations are.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/schedule/common/schedule.h"
#include "compiler/weights/tensor_layout.h"
#include "ir/loops/loops.h"
#include "ir/tensor/program.h"

namespace granary {

// It keeps references to the program and the schedule, which must outlive it. The program must have
// one result, and no operation that is written as loops.
class Stages {
 public:
  // For each axis of a stage, the outer axis of the result whose index it has in every read, if
  // there is one. One iteration of the outer loop needs only that one index on such an axis. The
  // stage's other axes are *free*.
  using OuterAxisMap = std::vector<std::optional<size_t>>;

  Stages(const TensorProgram& program, const Schedule& schedule);

  size_t Result() const { return program.results.front().operation; }
  // Returns the stage that a load reads.
  size_t Source(const Expr& load) const { return stage_by_name_.at(load.name()); }
  const Operation& operator[](size_t stage) const { return program.operations[stage]; }

  // Returns the stages with this placement, in order, leaving out parameters and the result.
  std::vector<size_t> PlacedAt(Placement placement) const;

  const OuterAxisMap& OuterAxesOf(size_t stage) const { return outer_axis_maps_[stage]; }
  // Returns whether a kRoot stage other than the result needs this one. It is then read outside the
  // outer loop, and cannot be kThread.
  bool IsReadOutside(size_t stage) const { return is_read_outside_[stage]; }
  // Returns the axes that the stage's own nest loops over.
  std::vector<size_t> FreeAxes(size_t stage) const;

  // Returns the variant's panels for a parameter, and row-major order for any other stage.
  Panels PanelsOf(size_t stage) const { return panels_[stage]; }
  // Returns the layout of the stage's buffer, leaving out any pitch. That of a kThread stage has
  // only its free axes.
  TensorLayout LayoutOf(size_t stage) const;
  // Returns the buffer of a parameter, or of a stage that has a loop nest.
  Buffer BufferOf(size_t stage) const;
  // Returns the offset in that buffer of the stage's element at `at`, not simplified.
  Expr Position(size_t stage, std::span<const Expr> at) const;

  // Returns the variables that a call gives: the program's, and then one for each symbolic pitch.
  std::vector<std::string> KernelVariables() const;
  // Fails unless each of the variant's pitches suits its buffer. Only then are positions defined.
  Status CheckPitches() const;

  const TensorProgram& program;
  const Schedule& schedule;

 private:
  // A pitch of the variant, as it applies to a stage.
  struct StagePitch {
    size_t axis;
    Expr elements;
  };

  void InferOuterAxes();
  std::vector<size_t> StoredAxes(size_t stage) const;

  std::map<std::string, size_t> stage_by_name_;
  std::vector<Panels> panels_;
  std::map<size_t, StagePitch> pitches_;  // By stage.
  std::vector<OuterAxisMap> outer_axis_maps_;
  std::vector<bool> is_read_outside_;
};

std::vector<Expr> LoadsIn(const Expr& expr);
std::vector<Expr> LoadsIn(const Operation& operation);  // In all of its formulas.
bool Contains(const Expr& expr, ExprKind kind);
// Returns whether the load's indices depend on data, as a gather's do.
bool IsIndirect(const Expr& load);

// Returns the items at `positions`, in that order.
template <typename T>
std::vector<T> Pick(std::span<const T> items, const std::vector<size_t>& positions) {
  std::vector<T> picked;
  picked.reserve(positions.size());
  for (const size_t position : positions) picked.push_back(items[position]);
  return picked;
}

// Returns the number of points that the axes span, saturating instead of overflowing. If that is
// symbolic, it returns a typical value above 1, which is only fit for heuristics.
int64_t Volume(const std::vector<Axis>& axes);

}  // namespace granary
