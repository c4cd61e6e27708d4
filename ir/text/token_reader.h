// The lexer that the parsers of all IRs share. A token is a word, a number, a quoted string or one
// punctuation mark. Line breaks count as spaces, and `//` starts a comment. Every error message
// begins with the line number.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "support/error.h"

namespace granary {

class TokenReader {
 public:
  // Parsers recurse, so they refuse what is nested deeper than this.
  static constexpr int kMaxDepth = 200;

  // `text` must outlive the reader and the views that it returns.
  explicit TokenReader(std::string_view text);

  // Peek returns the next token, and Take also consumes it. It is empty at the end of the text.
  std::string_view Peek() const { return token_; }
  std::string_view Take();
  // Consumes the next token if it is `token`, and returns whether it did.
  bool Accept(std::string_view token);
  // Consumes the next token, and fails unless it is `token`.
  Status Expect(std::string_view token);
  Status ExpectEnd() const;

  // Each of these consumes one item of its kind, and fails if anything else comes next.
  Result<std::string> Word();
  Result<int64_t> Integer();
  Result<std::string> Quoted();

  // Reads a comma-separated list between the marks `open` and `close`. `read` reads one item.
  template <typename ReadItem, typename Item = std::invoke_result_t<ReadItem>::value_type>
  Result<std::vector<Item>> List(std::string_view open, std::string_view close, ReadItem read) {
    GRANARY_TRY(Expect(open));
    std::vector<Item> items;
    while (!Accept(close)) {
      if (!items.empty()) GRANARY_TRY(Expect(","));
      items.push_back(GRANARY_TRY(read()));
    }
    return items;
  }

  // Reads a word and returns what `named` maps it to. If `named` returns nullopt, the error says
  // that `what`, such as "a type", was expected.
  template <typename Named, typename Value = std::invoke_result_t<Named, std::string>::value_type>
  Result<Value> Keyword(std::string_view what, Named named) {
    const auto value = named(token_);
    if (!value) return Expected(what);
    Take();
    return *value;
  }

  // These return an error at the current line: that `what` was expected, or simply `why`.
  std::unexpected<Error> Expected(std::string_view what) const;
  std::unexpected<Error> Refuse(std::string_view why) const;

 private:
  void SkipSpace();

  std::string_view rest_;
  std::string_view token_;
  int line_ = 1;
};

// Quotes and escapes arbitrary bytes, so that TokenReader::Quoted reads them back.
std::string Quote(std::string_view text);

}  // namespace granary
