#include "support/fields.h"

#include <charconv>

namespace granary {

// A field is its length in decimal, a colon, its bytes and a newline: text stays readable.
std::string EncodeFields(const std::vector<std::string_view>& fields) {
  std::string bytes;
  for (const std::string_view field : fields) {
    bytes.append(std::to_string(field.size())).append(":").append(field).append("\n");
  }
  return bytes;
}

Result<std::vector<std::string_view>> DecodeFields(std::string_view bytes) {
  std::vector<std::string_view> fields;
  while (!bytes.empty()) {
    size_t size = 0;
    const auto [colon, error] = std::from_chars(bytes.begin(), bytes.end(), size);
    const std::string_view rest(colon, bytes.end());
    if (error != std::errc() || rest.size() < 2 || size > rest.size() - 2 || rest[0] != ':' ||
        rest[size + 1] != '\n') {
      return Fail("field {} of the message is malformed", fields.size());
    }
    fields.push_back(rest.substr(1, size));
    bytes = rest.substr(size + 2);
  }
  return fields;
}

Result<std::vector<std::string_view>> DecodeFields(std::string_view bytes, size_t count) {
  std::vector<std::string_view> fields = GRANARY_TRY(DecodeFields(bytes));
  if (fields.size() != count) return Fail("expected {} fields, not {}", count, fields.size());
  return fields;
}

Result<int64_t> DecodeInteger(std::string_view field) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(field.begin(), field.end(), value);
  if (error != std::errc() || end != field.end()) return Fail("'{}' is not an integer", field);
  return value;
}

}  // namespace granary
