#include "compiler/onnx/file/wire.h"

#include <google/protobuf/message_lite.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <map>
#include <string_view>

#include "compiler/onnx/file/model.h"

namespace granary::onnx_import {
namespace {

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kLengthDelimited = 2, kFixed32 = 5 };

std::unexpected<Error> Truncated() { return Fail("it is truncated, or in another format"); }
std::unexpected<Error> Malformed() { return Fail("it is damaged, or in another format"); }

Result<uint64_t> TakeVarint(std::string_view& rest) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    if (rest.empty()) return Truncated();
    const auto byte = static_cast<uint8_t>(rest.front());
    rest.remove_prefix(1);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  return Malformed();
}

Result<std::string_view> TakeBytes(std::string_view& rest, uint64_t count) {
  if (count > rest.size()) return Truncated();
  const std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(count);
  return taken;
}

// Returns an empty payload for a varint, whose value only protobuf needs.
Result<std::string_view> TakePayload(std::string_view& rest, uint64_t wire_type) {
  switch (wire_type) {
    case kVarint:
      GRANARY_TRY(TakeVarint(rest));
      return std::string_view();
    case kFixed64:
      return TakeBytes(rest, sizeof(uint64_t));
    case kFixed32:
      return TakeBytes(rest, sizeof(uint32_t));
    case kLengthDelimited:
      return TakeBytes(rest, GRANARY_TRY(TakeVarint(rest)));
    default:
      return Malformed();
  }
}

Status Merge(std::string_view fields, google::protobuf::MessageLite& message) {
  if (fields.size() > std::numeric_limits<int>::max()) return Malformed();
  if (!fields.empty() && !message.MergeFromString(fields)) return Malformed();
  return {};
}

}  // namespace

Result<std::vector<WireField>> ParseExcept(const SharedBytes& bytes,
                                           std::initializer_list<int> held_back,
                                           google::protobuf::MessageLite& message) {
  std::vector<WireField> fields;
  std::map<int, int64_t> counts;
  std::string_view rest = bytes.view;
  const char* unmerged = rest.data();
  while (!rest.empty()) {
    const char* field_start = rest.data();
    const uint64_t tag = GRANARY_TRY(TakeVarint(rest));
    if (tag > std::numeric_limits<uint32_t>::max() || tag >> 3 == 0) return Malformed();
    const auto number = static_cast<int>(tag >> 3);
    const uint64_t wire_type = tag & 7;
    const std::string_view payload = GRANARY_TRY(TakePayload(rest, wire_type));
    if (wire_type == kLengthDelimited && std::ranges::contains(held_back, number)) {
      if (++counts[number] > kMaxNodes)
        return Fail("a list of its nodes or tensors is longer than the limit of {}", kMaxNodes);
      GRANARY_TRY(Merge({unmerged, field_start}, message));
      unmerged = rest.data();
      fields.push_back({number, {payload, bytes.owner}});
    }
  }
  GRANARY_TRY(Merge({unmerged, std::to_address(rest.begin())}, message));
  return fields;
}

}  // namespace granary::onnx_import
