#include "compiler/link/header.h"

#include <ranges>
#include <set>

#include "compiler/link/embedded.h"
#include "compiler/link/model_name.h"
#include "ir/expr/dimension_name.h"
#include "ir/expr/text.h"

namespace granary {
namespace {

// Quotes a user's text for a C comment. It escapes whatever could end or continue the comment, or
// form a trigraph.
std::string Quoted(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c >= ' ' && c <= '~' && !std::string_view("\"\\*?").contains(c)) {
      quoted += c;
    } else {
      quoted += Format("\\{:03o}", static_cast<unsigned char>(c));
    }
  }
  return quoted + '"';
}

std::string DescribePorts(std::string_view title, const std::vector<Plan::Port>& ports,
                          const DimensionLabels& labels) {
  // A dimension's name is the user's text too.
  const auto describe = [&](const Expr& extent) {
    const std::string text = Print(InDimensionNames(extent, labels));
    return text == Print(InDimensionNames(extent)) ? text : Quoted(text);
  };
  std::string text = Format("//\n// {}:{}\n", title, ports.empty() ? " none" : "");
  for (size_t index = 0; const Plan::Port& port : ports) {
    text += Format("//   {}: {} {}{}\n", index++, Quoted(port.name), Name(port.dtype),
                   "[" + Join(port.shape, ", ", describe) + "]");
  }
  return text;
}

std::string DescribeExterns(const Plan& plan) {
  std::set<std::string_view> symbols;
  for (const Plan::Extern& call : plan.externs) symbols.insert(call.symbol);
  if (symbols.empty()) return "";
  return Format("//\n// The program must define each of these as a GranaryExtern: {}\n",
                Join(symbols, ", "));
}

std::string InterfaceWithPrefix(std::string_view prefix) {
  constexpr std::string_view kPlaceholder = "MODEL";
  std::string text(CInterfaceText());
  for (size_t at = 0; (at = text.find(kPlaceholder, at)) != std::string::npos;
       at += prefix.size()) {
    text.replace(at, kPlaceholder.size(), prefix);
  }
  return text;
}

}  // namespace

std::string MakeHeader(const LinkInput& input) {
  return Format("// {}, compiled for {}. This file is generated.\n{}{}{}\n{}", Quoted(input.name),
                input.target.name,
                DescribePorts("Inputs", input.plan.inputs, input.dimension_labels),
                DescribePorts("Outputs", input.plan.outputs, input.dimension_labels),
                DescribeExterns(input.plan), InterfaceWithPrefix(CPrefix(input.name)));
}

}  // namespace granary
