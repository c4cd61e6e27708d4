#include "tools/task/build_id.h"

namespace granary {

std::string_view BuildId() {
  return
#include "tools/task/build_id.inc"
      ;
}

}  // namespace granary
