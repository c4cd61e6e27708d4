#include "tests/cuda/fake/ptx.h"

#include <algorithm>
#include <cctype>
#include <optional>
#include <ranges>

#include "tests/cuda/fake/violation.h"

namespace granary::fake_cuda {
namespace {

bool IsInWord(char character) {
  return std::isalnum(character) != 0 || std::string_view("._%$-").contains(character);
}

// Decimal, hexadecimal, or a float's bits after 0f or 0d.
uint64_t NumberOf(const std::string& word) {
  if (word.starts_with("0f") || word.starts_with("0d"))
    return std::stoull(word.substr(2), nullptr, 16);
  return std::stoull(word, nullptr, 0);
}

class PtxParser {
 public:
  explicit PtxParser(std::string_view text) : rest_(text) {}

  PtxModule Parse() {
    for (std::string word = Take(); !word.empty(); word = Take()) {
      if (word == ".target") module_.capability = std::stoi(Take().substr(std::size("sm")));
      if (word == ".shared") symbols_[TakeArrayName()] = kSharedStart;
      if (word == ".global" || word == ".const") ParseTable();
      if (word == ".entry") ParseEntry();
      if (word == ".func") Violation("calls are not modelled");
    }
    return std::move(module_);
  }

 private:
  // A word or one other character.
  std::string Peek() {
    while (!rest_.empty() && (std::isspace(rest_[0]) != 0 || rest_.starts_with("//")))
      rest_.remove_prefix(rest_[0] == '/' ? rest_.find('\n') : 1);
    const size_t length = std::ranges::find_if_not(rest_, IsInWord) - rest_.begin();
    return std::string(rest_.substr(0, std::max<size_t>(length, 1)));
  }

  std::string Take() {
    std::string token = Peek();
    rest_.remove_prefix(token.size());
    return token;
  }

  bool Accept(std::string_view token) { return Peek() == token && !Take().empty(); }
  void SkipPast(char end) { rest_.remove_prefix(rest_.find(end) + 1); }

  std::string TakeArrayName() {
    std::string name = Take();
    while (!Accept("[")) name = Take();
    return name;
  }

  void ParseTable() {
    const size_t start = (tables_.size() + 15) / 16 * 16;
    symbols_[TakeArrayName()] = kTablesStart + start;
    tables_.resize(start + NumberOf(Take()));
    SkipPast('{');
    for (size_t i = start; i == start || Accept(","); ++i)
      tables_[i] = static_cast<char>(NumberOf(Take()));
  }

  void ParseEntry() {
    entry_ = &module_.entries[Take()];
    entry_->tables = tables_;
    slots_ = {{"%tid.x", kThreadSlot}, {"%ctaid.x", kBlockSlot}};
    for (std::string word = Take(); word != "{"; word = Take()) {
      if (word == ".reqntid") entry_->required_threads = NumberOf(Take());
      if (word != ".param") continue;
      if (Take() != ".u64") Violation("a parameter is not of 8 bytes");
      while (Peek() != "," && Peek() != ")") word = Take();
      symbols_[word] = kParametersStart + (8 * entry_->parameter_count++);
    }
    for (int depth = 1; depth > 0;) {
      if (Accept("{")) {
        ++depth;
      } else if (Accept("}")) {
        --depth;
      } else if (Accept(".local")) {
        symbols_[TakeArrayName()] = kLocalStart;
        entry_->local_bytes = NumberOf(Take());
        SkipPast(';');
      } else if (Accept(".reg") || Accept(".pragma")) {
        SkipPast(';');
      } else {
        ParseLabelOrInstruction();
      }
    }
  }

  void ParseLabelOrInstruction() {
    PtxInstruction instruction{.text = std::string(rest_.substr(0, rest_.find(';')))};
    if (Accept("@")) {
      instruction.is_guard_negated = Accept("!");
      instruction.guard = SlotOf(Take());
    }
    const std::string name = Take();
    if (Accept(":")) {
      const Slot label = SlotOf(name);
      entry_->initial_values[label] = entry_->instructions.size();
      return;
    }
    instruction.words = std::views::split(name, '.') | std::ranges::to<std::vector<std::string>>();
    std::optional<Slot> second_result;
    for (bool is_first = true; !Accept(";"); is_first = false) {
      ParseOperand(instruction.operands);
      if (is_first) instruction.first_operand_size = instruction.operands.size();
      if (Accept("|")) second_result = SlotOf(Take());
      Accept(",");
    }
    entry_->instructions.push_back(instruction);
    if (second_result) UnpackPredicates(std::move(instruction), *second_result);
  }

  // A comparison of pairs leaves both of its predicates in the first, as the halves of a word.
  void UnpackPredicates(PtxInstruction comparison, Slot second) {
    if (!comparison.words.back().ends_with("x2")) Violation("{} is not modelled", comparison.text);
    comparison.words = {"mov", "b32"};
    comparison.operands = {comparison.operands[0], second, comparison.operands[0]};
    comparison.first_operand_size = 2;
    entry_->instructions.push_back(std::move(comparison));
  }

  void ParseOperand(std::vector<Slot>& operands) {
    if (Accept("{")) {
      for (; !Accept("}"); Accept(",")) operands.push_back(SlotOf(Take()));
      return;
    }
    const bool is_address = Accept("[");
    operands.push_back(SlotOf(Take()));
    if (!is_address) return;
    operands.push_back(SlotOf(Accept("+") ? Take() : "0"));
    SkipPast(']');
  }

  Slot SlotOf(const std::string& word) {
    const auto [known, is_new] = slots_.emplace(word, entry_->initial_values.size());
    if (!is_new) return known->second;
    if (!IsInWord(word[0]) || (word[0] == '%' && word.contains('.')))
      Violation("{} is not modelled", word);
    uint64_t value = ~uint64_t{0};
    if (std::isdigit(word[0]) != 0 || word[0] == '-') value = NumberOf(word);
    if (symbols_.contains(word)) value = symbols_.at(word);
    entry_->initial_values.push_back(value);
    return known->second;
  }

  std::string_view rest_;
  PtxModule module_;
  std::string tables_;
  std::map<std::string, uint64_t> symbols_;
  PtxEntry* entry_ = nullptr;
  std::map<std::string, Slot> slots_;
};

}  // namespace

bool PtxInstruction::Has(std::string_view word) const { return std::ranges::contains(words, word); }

PtxModule ParsePtx(std::string_view text) { return PtxParser(text).Parse(); }

}  // namespace granary::fake_cuda
