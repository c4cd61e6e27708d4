// Holds all of a model's work that depends only on weights and constants, from main and from every
// body, and decides which of it is done at compile time and which at load.
//
// The weights file should be no larger than the model. So work is left until load if its value is
// larger than the weights that it reads, and so is work that would store a weight a second time.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "ir/graph/graph.h"

namespace granary {

class WeightGraph {
 public:
  // How a run reads a value. A gather is as fast from a transposed table, so it asks for less.
  enum class Read : uint8_t { kNever, kGathered, kWhole };

  struct Value {
    const Node* node;            // It has the value's operation and type, but not its inputs.
    std::vector<NodeId> inputs;  // These and the users are other values.
    std::vector<NodeId> users;
    Read read = Read::kNever;
    // ChooseTimes sets the rest.
    bool is_derived = false;  // It is computed at load, and not at compile time.
    // A transpose of the value that is stored in its place: one of its users, or else its input.
    std::optional<NodeId> transposed;
  };

  // Returns the value of `node`, which must outlive the graph, on these inputs. It is an earlier
  // value if that does the same work. Two weights are the same only if they are copies of one node,
  // as those in the two branches of an if may be: their elements are never compared.
  NodeId Add(const Node& node, std::vector<NodeId> inputs);
  void NoteRead(NodeId id, Read read);
  // Call it once, after all values and reads are known.
  void ChooseTimes();

  const Value& operator[](NodeId id) const { return values_[id]; }
  size_t size() const { return values_.size(); }

 private:
  // Equal values have equal keys, and few values share one.
  struct Key {
    Op op;
    std::vector<NodeId> inputs;
    std::vector<int64_t> starts;
    std::string_view elements;  // Only a constant's.
    uintptr_t address = 0;      // Only a weight has these two.
    uintptr_t owner = 0;

    auto operator<=>(const Key&) const = default;
  };

  const Node& InputOf(const Value& value, size_t index) const {
    return *values_[value.inputs[index]].node;
  }
  bool IsStreamable(const Value& value) const;
  bool HasDerivedInput(const Value& value) const;
  bool IsStored(const Value& value) const;
  void DeriveWhatCannotBeStored();
  void DeriveWhatGrows();
  void DeriveSecondCopies();
  void StoreOnce(NodeId id);

  std::vector<Value> values_;  // Each comes after its inputs.
  std::multimap<Key, NodeId> by_key_;
};

}  // namespace granary
