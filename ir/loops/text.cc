#include "ir/loops/text.h"

#include <utility>

#include "ir/expr/text.h"
#include "support/enum_table.h"

namespace granary {
namespace {

constexpr auto kLoopKinds = MakeEnumTable<EnumName<LoopKind>>({
    {LoopKind::kSerial, "for"},
    {LoopKind::kParallel, "parallel"},
    {LoopKind::kBlocks, "blocks"},
    {LoopKind::kThreads, "threads"},
    {LoopKind::kUnrolled, "unrolled"},
    {LoopKind::kVector, "vector"},
});

constexpr auto kMemories = MakeEnumTable<EnumName<Memory>>({
    {Memory::kGlobalScratch, "global"},
    {Memory::kThreadScratch, "thread"},
    {Memory::kShared, "shared"},
    {Memory::kRegisters, "registers"},
});

std::string PrintBuffer(const Buffer& buffer) {
  return Format("{} {}[{}]", Name(buffer.dtype), buffer.name, Print(buffer.size));
}

struct Printer {
  std::string indent;

  std::string operator()(const Block& block) const {
    const Printer inner{indent + "  "};
    std::string text = "{\n";
    for (const Statement& statement : block)
      text += inner.indent + std::visit(inner, statement) + "\n";
    return text + indent + "}";
  }
  std::string operator()(const For& loop) const {
    return Format("{} {} < {} {}", kLoopKinds[loop.kind].name, loop.variable, Print(loop.extent),
                  (*this)(loop.body));
  }
  std::string operator()(const If& branch) const {
    return Format("if {} {}{}", Print(branch.condition), (*this)(branch.then),
                  branch.otherwise.empty() ? "" : " else " + (*this)(branch.otherwise));
  }
  std::string operator()(const Let& let) const {
    return Format("let {} = {}", let.name, Print(let.value));
  }
  std::string operator()(const Allocate& allocate) const {
    return Format("{} {}", kMemories[allocate.memory].name, PrintBuffer(allocate.buffer));
  }
  std::string operator()(const Store& store) const {
    return Format("{}[{}] = {}", store.buffer, Print(store.index), Print(store.value));
  }
  std::string operator()(const Prefetch& prefetch) const {
    return Format("prefetch {}[{}]", prefetch.buffer, Print(prefetch.index));
  }
  std::string operator()(const Intrinsic& intrinsic) const {
    return Format("{}({})", Name(intrinsic.kind),
                  Join(intrinsic.operands, ", ", [](const Expr& each) { return Print(each); }));
  }
};

class Parser {
 public:
  Parser(TokenReader& reader, NameTypes types) : reader_(reader), types_(std::move(types)) {}

  Result<LoopKernel> Run() {
    LoopKernel kernel;
    GRANARY_TRY(reader_.Expect("kernel"));
    if (reader_.Peek() == "[")
      kernel.variables = GRANARY_TRY(reader_.List("[", "]", [&] { return reader_.Word(); }));
    kernel.parameters = GRANARY_TRY(reader_.List("(", ")", [&] { return ReadBuffer(); }));
    kernel.results = GRANARY_TRY(reader_.List("(", ")", [&] { return ReadBuffer(); }));
    kernel.body = GRANARY_TRY(ReadBlock(0));
    GRANARY_TRY(reader_.ExpectEnd());
    return kernel;
  }

  Result<Block> ReadBlock(int depth) {
    if (depth > TokenReader::kMaxDepth) return reader_.Refuse("the loops are nested too deeply");
    GRANARY_TRY(reader_.Expect("{"));
    Block block;
    while (!reader_.Accept("}")) block.push_back(GRANARY_TRY(ReadStatement(depth + 1)));
    return block;
  }

 private:
  Result<Buffer> ReadBuffer() {
    const DType dtype = GRANARY_TRY(ReadDType(reader_));
    const std::string name = GRANARY_TRY(reader_.Word());
    const Expr size = GRANARY_TRY(ReadIndex());
    types_[name] = dtype;
    return Buffer{name, dtype, size};
  }

  Result<Expr> ReadIndex() {
    const std::vector<Expr> indices = GRANARY_TRY(ReadIntegers(reader_, types_));
    if (indices.size() != 1) return reader_.Refuse("a buffer has one axis");
    return indices.front();
  }

  Result<Expr> ReadAfter(std::string_view mark) {
    GRANARY_TRY(reader_.Expect(mark));
    return ReadExpr(reader_, types_);
  }

  Result<Statement> ReadStatement(int depth) {
    const std::string word = GRANARY_TRY(reader_.Word());
    if (const auto kind = kLoopKinds.Named(word)) {
      const std::string variable = GRANARY_TRY(reader_.Word());
      const Expr extent = GRANARY_TRY(ReadAfter("<"));
      types_[variable] = DType::kI64;
      return For{*kind, variable, extent, GRANARY_TRY(ReadBlock(depth))};
    }
    if (const auto memory = kMemories.Named(word)) {
      return Allocate{*memory, GRANARY_TRY(ReadBuffer())};
    }
    if (const auto kind = IntrinsicNamed(word)) {
      const auto read = [&] { return ReadExpr(reader_, types_); };
      return Intrinsic{*kind, GRANARY_TRY(reader_.List("(", ")", read))};
    }
    if (word == "if") {
      If branch{GRANARY_TRY(ReadExpr(reader_, types_))};
      branch.then = GRANARY_TRY(ReadBlock(depth));
      if (reader_.Accept("else")) branch.otherwise = GRANARY_TRY(ReadBlock(depth));
      return branch;
    }
    if (word == "let") {
      const std::string name = GRANARY_TRY(reader_.Word());
      const Expr value = GRANARY_TRY(ReadAfter("="));
      types_[name] = value.dtype();
      return Let{name, value};
    }
    if (word == "prefetch") {
      const std::string buffer = GRANARY_TRY(reader_.Word());
      return Prefetch{buffer, GRANARY_TRY(ReadIndex())};
    }
    const Expr index = GRANARY_TRY(ReadIndex());
    return Store{word, index, GRANARY_TRY(ReadAfter("="))};
  }

  TokenReader& reader_;
  NameTypes types_;
};

}  // namespace

std::string Print(const Block& block) { return Printer{}(block); }

Result<Block> ReadBlock(TokenReader& reader, const NameTypes& types) {
  return Parser(reader, types).ReadBlock(0);
}

std::string Print(const LoopKernel& kernel) {
  return Format("kernel{}({}) ({}) {}\n",
                kernel.variables.empty() ? "" : Format("[{}]", Join(kernel.variables, ", ")),
                Join(kernel.parameters, ", ", PrintBuffer), Join(kernel.results, ", ", PrintBuffer),
                Print(kernel.body));
}

Result<LoopKernel> ParseLoopKernel(std::string_view text) {
  TokenReader reader(text);
  LoopKernel kernel = GRANARY_TRY(Parser(reader, {}).Run());
  GRANARY_TRY(Verify(kernel));
  return kernel;
}

}  // namespace granary
