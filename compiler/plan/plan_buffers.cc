#include "compiler/plan/plan_buffers.h"

#include <span>
#include <utility>

namespace granary {
namespace {

std::span<const StructInfo> TensorsIn(const StructInfo& info) {
  if (info.kind == StructInfo::Kind::kTuple) return info.fields;
  return {&info, 1};
}

}  // namespace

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
    // run only after the input was written, which could overflow memory that cannot grow.
    const Plan::Space space = results[i].space;
    const bool fits = IsBlock(space) || space == Plan::Space::kNextState ||
                      buffer.bytes == SymbolicBytes(main[result].info);
    if (!buffer.operand && fits) buffer.operand = Operand{results[i]};
  }
}

std::vector<Plan::Location> Buffers::Place(NodeId id, WorkingMemory& memory) {
  std::vector<Plan::Location> locations;
  for (Buffer& buffer : std::span(buffers_).subspan(first_[id], TensorsIn(main_[id].info).size())) {
    if (!buffer.operand) {
      buffer.operand = Operand{memory.Allocate(buffer.bytes)};
      buffer.memory = &memory;
    }
    locations.push_back(buffer.operand->location);
  }
  return locations;
}

void Buffers::TakeOver(NodeId id, NodeId input) {
  Buffer& into = buffers_[first_[id]];
  Buffer& from = buffers_[first_[input]];
  if (into.operand || from.memory == nullptr || from.reads_left > 1) return;
  into.operand = from.operand;
  into.bytes = from.bytes;
  into.memory = std::exchange(from.memory, nullptr);
}

void Buffers::PlaceInside(NodeId id, NodeId whole, Operand part) {
  Buffer& buffer = buffers_[first_[id]];
  buffer.operand = std::move(part);
  buffer.whole = &buffers_[first_[whole]];
  ++buffer.whole->reads_left;
}

void Buffers::FreeAfter(NodeId id) {
  FinishReading(main_[id].inputs);
  for (Buffer& buffer : std::span(buffers_).subspan(first_[id], TensorsIn(main_[id].info).size())) {
    FreeIfUnread(buffer);
  }
}

void Buffers::FreeResults() { FinishReading(main_.results); }

void Buffers::FreeIfUnread(Buffer& buffer) {
  if (buffer.reads_left > 0) return;
  if (WorkingMemory* memory = std::exchange(buffer.memory, nullptr))
    memory->Free(buffer.operand->location, buffer.bytes);
  if (Buffer* whole = std::exchange(buffer.whole, nullptr)) {
    --whole->reads_left;
    FreeIfUnread(*whole);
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
