#include "compiler/plan/plan_buffers.h"

#include <span>

#include "ir/expr/simplify.h"
#include "ir/graph/extents.h"

namespace granary {
namespace {

std::span<const StructInfo> TensorsIn(const StructInfo& info) {
  if (info.kind == StructInfo::Kind::kTuple) return info.fields;
  return {&info, 1};
}

}  // namespace

Expr SymbolicBytes(const StructInfo& info) {
  if (StaticCount(info.shape)) return ByteSize(info);
  return Simplify(ElementCount(info.shape) * ByteSize(info.dtype));
}

Buffers::Buffers(const Function& main, const std::vector<Operand>& arguments,
                 const std::vector<Plan::Location>& results)
    : main_(main) {
  auto argument = arguments.begin();
  for (const Node& node : main.nodes) {
    if (node.op == Op::kReshape || node.op == Op::kField) {
      first_.push_back(first_[node.inputs[0]] +
                       (node.op == Op::kField ? node.attributes.index : 0));
      continue;
    }
    first_.push_back(buffers_.size());
    for (const StructInfo& tensor : TensorsIn(node.info)) {
      buffers_.push_back({.bytes = SymbolicBytes(tensor)});
    }
    if (node.op == Op::kParameter) buffers_.back().operand = *argument++;
    for (const NodeId input : node.inputs) ++buffers_[first_[input]].reads_left;
  }

  for (size_t i = 0; i < results.size(); ++i) {
    const NodeId result = main.results[i];
    Buffer& buffer = buffers_[first_[result]];
    ++buffer.reads_left;
    // If a reshape's size differs symbolically from its input's, the check that they are equal may
    // run only after the input was written, which could overflow the caller's buffer.
    if (!buffer.operand && buffer.bytes == SymbolicBytes(main[result].info)) {
      buffer.operand = results[i];
    }
  }
}

std::vector<Plan::Location> Buffers::Place(NodeId id, WorkingMemory& memory) {
  std::vector<Plan::Location> locations;
  for (Buffer& buffer : std::span(buffers_).subspan(first_[id], TensorsIn(main_[id].info).size())) {
    if (!buffer.operand) {
      buffer.operand = memory.Allocate(buffer.bytes);
      buffer.memory = &memory;
    }
    locations.push_back(std::get<Plan::Location>(*buffer.operand));
  }
  return locations;
}

void Buffers::FreeAfter(NodeId id) {
  FinishReading(main_[id].inputs);
  for (Buffer& buffer : std::span(buffers_).subspan(first_[id], TensorsIn(main_[id].info).size())) {
    FreeIfUnread(buffer);
  }
}

void Buffers::FreeResults() { FinishReading(main_.results); }

void Buffers::FreeIfUnread(Buffer& buffer) {
  if (buffer.memory != nullptr && buffer.reads_left == 0) {
    buffer.memory->Free(std::get<Plan::Location>(*buffer.operand), buffer.bytes);
  }
}

void Buffers::FinishReading(const std::vector<NodeId>& ids) {
  for (const NodeId id : ids) {
    Buffer& buffer = buffers_[first_[id]];
    --buffer.reads_left;
    FreeIfUnread(buffer);
  }
}

}  // namespace granary
