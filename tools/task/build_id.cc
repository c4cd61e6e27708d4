#include "tools/task/build_id.h"

namespace granary {

SizedDigest TaskProgramDigest() {
  return
#include "tools/task/build_id.inc"
      ;
}

}  // namespace granary
