// What a model's file says about itself. It decides no code, and is in no kernel's key.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ir/expr/dimension_name.h"

namespace granary {

struct ModelMetadata {
  std::map<std::string, std::string> properties;  // ONNX's metadata_props.
  std::string producer_name;
  std::string domain;
  std::string description;
  int64_t version = 0;
  std::string graph_name;
  std::string graph_description;
  DimensionLabels dimension_labels;
  // For each output whose shape is declared, the name of each axis, or "" if it has none.
  std::map<std::string, std::vector<std::string>> output_axes;
  // The outputs that ONNX defines as dictionaries, and that are compiled as matrices.
  std::vector<std::string> zip_map_outputs;
};

}  // namespace granary
