#include "runtime/formula.h"

#include "runtime/arguments.h"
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

bool HasExtent(const Port& input, Register variable) {
  for (const Register extent : input.extents) {
    if (extent == variable) return true;
  }
  return false;
}

// Names the first input that gives each of the formula's variables, with its shape. Any other
// variable comes from data, or stands for a long formula.
MessageBuffer DescribeCauses(const Formula& formula, const ModelTable& table,
                             const int64_t* registers) {
  const auto source_of = [&](const Phrase& variable) -> const Port* {
    for (const Port& input : table.inputs) {
      if (HasExtent(input, variable.value)) return &input;
    }
    return nullptr;
  };
  MessageBuffer text;
  for (const Phrase& variable : formula.variables) {
    const char* lead = text.length == 0 ? ", given" : " and";
    const Port* input = source_of(variable);
    const Phrase* first = formula.variables.begin();
    while (source_of(*first) != input) ++first;
    if (input == nullptr) {
      text.Append("%s %s = %ld", lead, variable.text, registers[variable.value]);
    } else if (first == &variable) {
      text.Append("%s input '%.100s' of shape [%s]", lead, input->description.name,
                  DescribeShape(*input, registers).characters);
    }
  }
  return text;
}

GranaryStatus ReportShape(const Step& step, const char* problem, const ModelTable& table,
                          const int64_t* registers, GranaryError* error) {
  return Report(error, GRANARY_BAD_SHAPE, "a shape does not fit in %.160s: %.160s%s", step.origin,
                problem, DescribeCauses(*step.formula, table, registers).characters);
}

}  // namespace

GranaryStatus Evaluate(const Step& step, const ModelTable& table, int64_t* registers,
                       GranaryError* error) {
  for (const Instruction& instruction : step.formula->instructions) {
    if (Apply(instruction, registers)) continue;
    // No instruction overflows when its second operand is 0, so that tells the two causes apart.
    const bool has_zero = registers[instruction.operands[1]] == 0;
    return ReportShape(step, has_zero ? "an extent is divided by zero" : "an extent overflows",
                       table, registers, error);
  }
  return GRANARY_OK;
}

GranaryStatus Require(const Step& step, const ModelTable& table, int64_t* registers,
                      GranaryError* error) {
  GRANARY_RETURN_FAILURE(Evaluate(step, table, registers, error));
  if (registers[step.values[0]] != 0) return GRANARY_OK;
  MessageBuffer demand;
  for (const Phrase& phrase : step.formula->demand)
    demand.Append("%s%ld", phrase.text, registers[phrase.value]);
  return ReportShape(step, demand.characters, table, registers, error);
}

}  // namespace granary::runtime
