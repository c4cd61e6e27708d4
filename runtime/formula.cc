#include "runtime/formula.h"

#include "runtime/report.h"

namespace granary::runtime {
namespace {

bool Divide(int64_t dividend, int64_t divisor, int64_t* quotient, int64_t* remainder) {
  if (divisor == 0 || (dividend == INT64_MIN && divisor == -1)) return false;
  *quotient = dividend / divisor;
  *remainder = dividend % divisor;
  if (*remainder != 0 && (*remainder < 0) != (divisor < 0)) {
    --*quotient;
    *remainder += divisor;
  }
  return true;
}

// False if there is no result.
bool Apply(const Operation& operation, int64_t* registers) {
  const int64_t a = registers[operation.operands[0]];
  const int64_t b = registers[operation.operands[1]];
  int64_t* result = &registers[operation.result];
  const auto give = [result](int64_t value) {
    *result = value;
    return true;
  };
  int64_t unused = 0;
  switch (operation.code) {
    case Operator::kAdd:
      return !__builtin_add_overflow(a, b, result);
    case Operator::kSub:
      return !__builtin_sub_overflow(a, b, result);
    case Operator::kMul:
      return !__builtin_mul_overflow(a, b, result);
    case Operator::kFloorDiv:
      return Divide(a, b, result, &unused);
    case Operator::kFloorMod:
      return Divide(a, b, &unused, result);
    case Operator::kMin:
      return give(a < b ? a : b);
    case Operator::kMax:
      return give(a < b ? b : a);
    case Operator::kAnd:
      return give(a & b);
    case Operator::kOr:
      return give(a | b);
    case Operator::kXor:
      return give(a ^ b);
    case Operator::kEqual:
      return give(a == b ? 1 : 0);
    case Operator::kLess:
      return give(a < b ? 1 : 0);
    case Operator::kLessEqual:
      return give(a <= b ? 1 : 0);
    case Operator::kSelect:
      return give(a != 0 ? b : registers[operation.operands[2]]);
  }
  __builtin_unreachable();
}

}  // namespace

GranaryStatus Evaluate(const Step& step, int64_t* registers, GranaryError* error) {
  for (const Operation& operation : step.formula->operations) {
    if (Apply(operation, registers)) continue;
    // With 0 for its second operand, nothing overflows.
    const bool has_zero = registers[operation.operands[1]] == 0;
    return ReportFormula(step, has_zero ? "divides by zero" : "overflows", registers, error);
  }
  return GRANARY_OK;
}

GranaryStatus ReportFormula(const Step& step, const char* verb, const int64_t* registers,
                            GranaryError* error) {
  Text values;
  for (const Variable& variable : step.formula->variables) {
    values.Append("%s %s = %ld", values.length == 0 ? " for" : ",", variable.name,
                  registers[variable.value]);
  }
  return Report(error, GRANARY_BAD_SHAPE, "a shape does not fit in %.120s: %.200s %s%s",
                step.origin, step.formula->text, verb, values.characters);
}

}  // namespace granary::runtime
