#include "support/printable.h"

#include <nlohmann/json.hpp>

#include "support/format.h"

namespace granary {

std::string Printable(std::string_view bytes) {
  using Json = nlohmann::json;
  std::string line;
  for (const char c : bytes) {
    if (c == '\n') {
      line += "\\n";
    } else if ((c >= 0 && c < ' ') || c == '\x7f') {
      line += Format("\\x{:02x}", static_cast<int>(c));
    } else {
      line += c;
    }
  }
  return Json::parse(Json(line).dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace granary
