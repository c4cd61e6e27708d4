#include "runtime/formula.h"

#include "runtime/report.h"

namespace granary::runtime {
namespace {

// Rounds toward negative infinity. Returns false if there is no result.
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

// Returns false on an overflow or a divisor of zero.
bool Apply(const Instruction& instruction, int64_t* registers) {
  const int64_t a = registers[instruction.operands[0]];
  const int64_t b = registers[instruction.operands[1]];
  int64_t* result = &registers[instruction.result];
  const auto give = [result](int64_t value) {
    *result = value;
    return true;
  };
  int64_t unused = 0;
  switch (instruction.opcode) {
    case Opcode::kAdd:
      return !__builtin_add_overflow(a, b, result);
    case Opcode::kSub:
      return !__builtin_sub_overflow(a, b, result);
    case Opcode::kMul:
      return !__builtin_mul_overflow(a, b, result);
    case Opcode::kFloorDiv:
      return Divide(a, b, result, &unused);
    case Opcode::kFloorMod:
      return Divide(a, b, &unused, result);
    case Opcode::kMin:
      return give(a < b ? a : b);
    case Opcode::kMax:
      return give(a < b ? b : a);
    case Opcode::kAnd:
      return give(a & b);
    case Opcode::kOr:
      return give(a | b);
    case Opcode::kXor:
      return give(a ^ b);
    case Opcode::kEqual:
      return give(a == b ? 1 : 0);
    case Opcode::kLess:
      return give(a < b ? 1 : 0);
    case Opcode::kLessEqual:
      return give(a <= b ? 1 : 0);
    case Opcode::kSelect:
      return give(a != 0 ? b : registers[instruction.operands[2]]);
  }
  __builtin_unreachable();
}

}  // namespace

GranaryStatus Evaluate(const Step& step, int64_t* registers, GranaryError* error) {
  for (const Instruction& instruction : step.formula->instructions) {
    if (Apply(instruction, registers)) continue;
    // No instruction overflows when its second operand is 0, so that tells the two causes apart.
    const bool has_zero = registers[instruction.operands[1]] == 0;
    return ReportFormula(step, has_zero ? "divides by zero" : "overflows", registers, error);
  }
  return GRANARY_OK;
}

GranaryStatus ReportFormula(const Step& step, const char* verb, const int64_t* registers,
                            GranaryError* error) {
  MessageBuffer values;
  for (const FormulaVariable& variable : step.formula->variables) {
    values.Append("%s %s = %ld", values.length == 0 ? " for" : ",", variable.name,
                  registers[variable.value]);
  }
  return Report(error, GRANARY_BAD_SHAPE, "a shape does not fit in %.240s: %.200s %s%s",
                step.origin, step.formula->text, verb, values.characters);
}

}  // namespace granary::runtime
