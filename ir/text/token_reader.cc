#include "ir/text/token_reader.h"

#include <algorithm>
#include <cctype>
#include <charconv>

namespace granary {
namespace {

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

bool IsWordPart(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.' || c == '%';
}

size_t TokenLength(std::string_view text) {
  if (text.empty()) return 0;
  if (text[0] == '"') return std::min(text.find('"', 1), text.size() - 1) + 1;
  size_t end = 0;
  const auto at_exponent_sign = [&] {
    return IsDigit(text[0]) && text[end - 1] == 'e' && (text[end] == '-' || text[end] == '+');
  };
  while (end < text.size() && (IsWordPart(text[end]) || at_exponent_sign())) ++end;
  return std::max<size_t>(end, 1);
}

}  // namespace

TokenReader::TokenReader(std::string_view text) : rest_(text) { Take(); }

void TokenReader::SkipSpace() {
  while (!rest_.empty()) {
    if (rest_.starts_with("//")) {
      rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
    } else if (std::isspace(static_cast<unsigned char>(rest_[0])) != 0) {
      if (rest_[0] == '\n') ++line_;
      rest_.remove_prefix(1);
    } else {
      return;
    }
  }
}

std::string_view TokenReader::Take() {
  const std::string_view taken = token_;
  SkipSpace();
  token_ = rest_.substr(0, TokenLength(rest_));
  rest_.remove_prefix(token_.size());
  return taken;
}

bool TokenReader::Accept(std::string_view token) {
  if (token_ != token) return false;
  Take();
  return true;
}

Status TokenReader::Expect(std::string_view token) {
  if (!Accept(token)) return Expected(Format("'{}'", token));
  return {};
}

Status TokenReader::ExpectEnd() const {
  if (!token_.empty()) return Expected("the end");
  return {};
}

Result<std::string> TokenReader::Word() {
  if (token_.empty() || !IsWordPart(token_[0]) || IsDigit(token_[0])) return Expected("a name");
  return std::string(Take());
}

Result<int64_t> TokenReader::Integer() {
  std::string text = Accept("-") ? "-" : "";
  text += token_;
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || *end != '\0') return Expected("an integer");
  Take();
  return value;
}

Result<std::string> TokenReader::Quoted() {
  if (token_.size() < 2 || token_.front() != '"' || token_.back() != '"') {
    return Expected("a quoted string");
  }
  std::string text;
  for (size_t i = 1; i + 1 < token_.size(); ++i) {
    auto byte = static_cast<uint8_t>(token_[i]);
    if (byte == '\\') {
      const std::string_view hex = token_.substr(i + 1, 2);
      if (hex.size() != 2 || std::from_chars(hex.begin(), hex.end(), byte, 16).ptr != hex.end()) {
        return Refuse("a backslash needs two hexadecimal digits");
      }
      i += 2;
    }
    text += static_cast<char>(byte);
  }
  Take();
  return text;
}

std::unexpected<Error> TokenReader::Expected(std::string_view what) const {
  return Refuse(token_.empty() ? Format("expected {} before the end", what)
                               : Format("expected {}, not '{}'", what, token_.substr(0, 40)));
}

std::unexpected<Error> TokenReader::Refuse(std::string_view why) const {
  return Fail("line {}: {}", line_, why);
}

std::string Quote(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    const auto byte = static_cast<uint8_t>(c);
    if (byte < ' ' || byte == 0x7f || c == '"' || c == '\\') {
      quoted += Format("\\{:02x}", byte);
    } else {
      quoted += c;
    }
  }
  return quoted + '"';
}

}  // namespace granary
