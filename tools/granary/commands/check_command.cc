#include "tools/granary/commands/check_command.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "tools/granary/common/console.h"

namespace granary {
namespace {

using Json = nlohmann::ordered_json;

// The problems of one operator that have one cause.
struct Finding {
  std::string op;
  std::string cause;
  std::vector<std::string> places;
};

std::vector<Finding> GroupByCause(const std::vector<ImportProblem>& problems) {
  std::vector<Finding> findings;
  std::map<std::pair<std::string, std::string>, size_t> positions;
  for (const auto& [cause, place, op] : problems) {
    const auto [entry, is_new] = positions.try_emplace({op, cause}, findings.size());
    if (is_new) findings.push_back({op, cause});
    if (!place.empty()) findings[entry->second].places.push_back(place);
  }
  return findings;
}

std::string Describe(const std::filesystem::path& model, const Finding& finding) {
  const std::vector<std::string>& places = finding.places;
  const std::string others = places.size() > 1 ? Format(" and {} more", places.size() - 1) : "";
  const std::string where = places.empty() ? "" : Format("{}{}: ", places.front(), others);
  return Format("{}: {}{}", model.string(), where, finding.cause);
}

Json AsJson(const std::vector<Finding>& findings) {
  Json list = Json::array();
  for (const auto& [op, cause, places] : findings) {
    list.push_back({{"operator", op.empty() ? Json() : Json(op)},
                    {"cause", cause},
                    {"count", std::max<size_t>(places.size(), 1)},
                    {"places", places}});
  }
  return list;
}

}  // namespace

Status RunCheck(const CheckOptions& options) {
  const BoundInputs bound = GRANARY_TRY(options.ReadBoundInputs());
  size_t refused = 0;
  Json models = Json::array();
  for (const std::filesystem::path& model : options.models) {
    const Result<std::vector<ImportProblem>> problems =
        CheckOnnx(model, options.dims, bound, options.externs, options.declared, options.ports);
    const std::vector<Finding> findings =
        problems ? GroupByCause(*problems) : std::vector<Finding>{{"", problems.error().message}};
    refused += findings.empty() ? 0 : 1;
    if (options.prints_json) {
      models.push_back(
          {{"path", model.string()}, {"ok", findings.empty()}, {"findings", AsJson(findings)}});
      continue;
    }
    if (findings.empty()) GRANARY_TRY(PrintResult(Format("{}: ok\n", model.string())));
    for (const Finding& finding : findings) {
      const std::string message = problems ? Describe(model, finding) : finding.cause;
      // A lone model needs no count after its problems.
      if (options.models.size() == 1 && &finding == &findings.back()) return Fail("{}", message);
      PrintError(message);
    }
  }
  if (options.prints_json) {
    // A name may be any bytes, and JSON holds only UTF-8.
    const Json all{{"version", 1}, {"models", models}};
    GRANARY_TRY(PrintResult(all.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"));
  }
  if (refused > 0)
    return Fail("{} of {} models cannot be compiled", refused, options.models.size());
  return {};
}

}  // namespace granary
