#include "compiler/link/weights_file.h"

#include <algorithm>
#include <cstring>

#include "runtime/weights_format.h"

namespace granary {

std::string WeightsHeader(const WeightsFingerprint& fingerprint, int64_t weights_bytes) {
  runtime::WeightsPreamble preamble = {.magic = runtime::kWeightsMagic,
                                       .version = runtime::kWeightsVersion,
                                       .weights_bytes = weights_bytes};
  std::ranges::copy(fingerprint, preamble.fingerprint);
  std::string header(runtime::kWeightsHeaderBytes, '\0');
  std::memcpy(header.data(), &preamble, sizeof(preamble));
  return header;
}

}  // namespace granary
