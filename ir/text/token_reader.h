// The tokens that the text of all three IRs is made of: words, numbers, quoted strings and single
// marks. Line breaks are spaces, and `//` starts a comment. Errors give the line.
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

  explicit TokenReader(std::string_view text);

  // Empty at the end of the text.
  std::string_view Peek() const { return token_; }
  std::string_view Take();
  bool Accept(std::string_view token);
  Status Expect(std::string_view token);
  Status ExpectEnd() const;

  Result<std::string> Word();
  Result<int64_t> Integer();
  Result<std::string> Quoted();

  // Reads items with commas between them, from the mark `open` to the mark `close`.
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

  // Reads a word that `named` knows, such as a type.
  template <typename Named, typename Value = std::invoke_result_t<Named, std::string>::value_type>
  Result<Value> Keyword(std::string_view what, Named named) {
    const auto value = named(token_);
    if (!value) return Expected(what);
    Take();
    return *value;
  }

  std::unexpected<Error> Expected(std::string_view what) const;
  std::unexpected<Error> Refuse(std::string_view why) const;

 private:
  void SkipSpace();

  std::string_view rest_;
  std::string_view token_;
  int line_ = 1;
};

// Any bytes, in the form that TokenReader::Quoted reads.
std::string Quote(std::string_view text);

}  // namespace granary
