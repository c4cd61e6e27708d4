#include "ir/expr/text.h"

#include <algorithm>
#include <charconv>
#include <utility>

namespace granary {
namespace {

using enum ExprKind;

constexpr std::string_view kBitCastPrefix = "as_";

enum class Precedence : uint8_t { kSum, kProduct, kPrimary };

std::string PrintAt(const Expr& expr, Precedence context) {
  const auto infix = [&](std::string_view mark, Precedence own, Precedence right) {
    const std::string text =
        Format("{} {} {}", PrintAt(expr.operand(0), own), mark, PrintAt(expr.operand(1), right));
    return own < context ? Format("({})", text) : text;
  };
  switch (expr.kind()) {
    case kConstant: {
      const std::string number = Print(expr.dtype(), expr.value());
      const bool is_bare = expr.dtype() == DType::kI64 || expr.dtype() == DType::kBool;
      return is_bare ? number : Format("{}_{}", number, Name(expr.dtype()));
    }
    case kVariable:
      return expr.name();
    case kLoad:
      return expr.name() + Print(expr.operands());
    case kCast:
      return Format("{}({})", Name(expr.dtype()), Print(expr.operand(0)));
    case kBitCast:
      return Format("{}{}({})", kBitCastPrefix, Name(expr.dtype()), Print(expr.operand(0)));
    case kAdd:
      return infix("+", Precedence::kSum, Precedence::kProduct);
    case kSub:
      return infix("-", Precedence::kSum, Precedence::kProduct);
    case kMul:
      return infix("*", Precedence::kProduct, Precedence::kPrimary);
    default:
      return Format(
          "{}({})", Name(expr.kind()),
          Join(expr.operands(), ", ", [](const Expr& operand) { return Print(operand); }));
  }
}

template <typename T>
std::optional<T> FromText(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

std::optional<Scalar> ParseNumber(std::string_view text, DType dtype) {
  if (dtype == DType::kBool && (text == "true" || text == "false")) return Scalar{text == "true"};
  if (dtype == DType::kF64) return FromText<double>(text).transform(Scalar::Real);
  if (IsFloat(dtype)) {
    return FromText<float>(text).transform(
        [&](float real) { return Narrow(dtype, Scalar::Real(real)); });
  }
  const std::optional<int64_t> integer = dtype == DType::kU64
                                             ? std::optional<int64_t>(FromText<uint64_t>(text))
                                             : FromText<int64_t>(text);
  if (!integer || Narrow(dtype, {*integer}).integer != *integer) return std::nullopt;
  return Scalar{*integer};
}

std::optional<Expr> ParseConstant(std::string_view text) {
  std::optional<DType> dtype = text == "true" || text == "false" ? DType::kBool : DType::kI64;
  const size_t suffix = text.find('_');
  if (suffix != std::string_view::npos) dtype = DTypeNamed(text.substr(suffix + 1));
  if (!dtype) return std::nullopt;
  return ParseNumber(text.substr(0, suffix), *dtype).transform([&](Scalar value) {
    return Expr::Constant(*dtype, value);
  });
}

std::string PeekSigned(TokenReader& reader) {
  const std::string sign = reader.Accept("-") ? "-" : "";
  return sign + std::string(reader.Peek());
}

int Height(const Expr& expr) {
  int below = 0;
  for (const Expr& operand : expr.operands()) below = std::max(below, Height(operand));
  return below + 1;
}

// `depth` bounds the parser's own recursion. A long sum builds a tall tree without recursing, so
// Make also bounds the tree's height, to protect the passes that walk it later.
class ExprParser {
 public:
  ExprParser(TokenReader& reader, const NameTypes& types) : reader_(reader), types_(types) {}

  Result<Expr> Sum(int depth) {
    Expr sum = GRANARY_TRY(Product(depth));
    while (reader_.Peek() == "+" || reader_.Peek() == "-") {
      const ExprKind kind = reader_.Take() == "+" ? kAdd : kSub;
      const Expr term = GRANARY_TRY(Product(depth));
      sum = GRANARY_TRY(Make(kind, {sum, term}));
    }
    return sum;
  }

  Result<std::vector<Expr>> Integers(int depth) {
    return reader_.List("[", "]", [&] -> Result<Expr> {
      Result<Expr> item = Sum(depth + 1);
      if (item && item->dtype() != DType::kI64) return reader_.Refuse("an index must be an i64");
      return item;
    });
  }

 private:
  Result<Expr> Product(int depth) {
    Expr product = GRANARY_TRY(Primary(depth));
    while (reader_.Accept("*")) {
      const Expr factor = GRANARY_TRY(Primary(depth));
      product = GRANARY_TRY(Make(kMul, {product, factor}));
    }
    return product;
  }

  Result<Expr> Primary(int depth) {
    if (depth > TokenReader::kMaxDepth) return TooDeep();
    if (reader_.Accept("(")) {
      Expr inner = GRANARY_TRY(Sum(depth + 1));
      GRANARY_TRY(reader_.Expect(")"));
      return inner;
    }
    const std::string token = PeekSigned(reader_);
    if (const std::optional<Expr> constant = ParseConstant(token)) {
      reader_.Take();
      return *constant;
    }
    if (token.starts_with('-')) return reader_.Expected("a number");

    const std::string name = GRANARY_TRY(reader_.Word());
    if (reader_.Peek() == "(") return Call(name, depth);
    const auto type = types_.find(name);
    if (reader_.Peek() != "[") {
      return Expr::Variable(name, type == types_.end() ? DType::kI64 : type->second);
    }
    if (type == types_.end()) return reader_.Refuse(Format("'{}' is not defined", name));
    return Expr::Load(name, type->second, GRANARY_TRY(Integers(depth)));
  }

  Result<Expr> Call(const std::string& name, int depth) {
    std::vector<Expr> operands =
        GRANARY_TRY(reader_.List("(", ")", [&] { return Sum(depth + 1); }));
    const bool keeps_bits = name.starts_with(kBitCastPrefix);
    const auto dtype = DTypeNamed(name.substr(keeps_bits ? kBitCastPrefix.size() : 0));
    if (dtype && operands.size() == 1) {
      const Expr& x = operands.front();
      if (keeps_bits && CanBitCast(x.dtype(), *dtype)) return Expr::BitCast(*dtype, x);
      if (!keeps_bits && CanCast(x.dtype(), *dtype)) return Expr::Cast(*dtype, x);
      return reader_.Refuse(Format("the operand does not suit {}", name));
    }
    const std::optional<ExprKind> kind = ExprKindNamed(name);
    if (!kind) return reader_.Refuse(Format("'{}' is no function", name));
    return Make(*kind, std::move(operands));
  }

  Result<Expr> Make(ExprKind kind, std::vector<Expr> operands) {
    if (!CheckOperands(kind, operands)) {
      return reader_.Refuse(Format("the operands do not suit {}", Name(kind)));
    }
    Expr made = Expr::Make(kind, std::move(operands));
    if (Height(made) > TokenReader::kMaxDepth) return TooDeep();
    return made;
  }

  std::unexpected<Error> TooDeep() const {
    return reader_.Refuse("the expression is nested too deeply");
  }

  TokenReader& reader_;
  const NameTypes& types_;
};

}  // namespace

std::string Print(const Expr& expr) { return PrintAt(expr, Precedence::kSum); }

Result<Expr> ReadExpr(TokenReader& reader, const NameTypes& types) {
  return ExprParser(reader, types).Sum(0);
}

std::string Print(std::span<const Expr> integers) {
  return Format("[{}]", Join(integers, ", ", [](const Expr& item) { return Print(item); }));
}

Result<std::vector<Expr>> ReadIntegers(TokenReader& reader, const NameTypes& types) {
  return ExprParser(reader, types).Integers(0);
}

std::string Print(DType dtype, Scalar value) {
  if (dtype == DType::kBool) return value.integer != 0 ? "true" : "false";
  if (dtype == DType::kF64) return Format("{}", value.real());
  if (IsFloat(dtype)) return Format("{}", static_cast<float>(value.real()));
  if (dtype == DType::kU64) return std::to_string(static_cast<uint64_t>(value.integer));
  return std::to_string(value.integer);
}

Result<Scalar> ReadNumber(TokenReader& reader, DType dtype) {
  const std::optional<Scalar> value = ParseNumber(PeekSigned(reader), dtype);
  if (!value) return reader.Expected(Format("a number of type {}", Name(dtype)));
  reader.Take();
  return *value;
}

Result<DType> ReadDType(TokenReader& reader) { return reader.Keyword("a type", DTypeNamed); }

}  // namespace granary
