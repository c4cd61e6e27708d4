// Chooses how a CPU tiles attention.
#pragma once

#include "compiler/schedule/common/attention_view.h"
#include "compiler/schedule/common/schedule.h"
#include "compiler/target/target.h"

namespace granary {

AttentionTiling ChooseAttentionTiling(const AttentionView& view, const Target& target);

}  // namespace granary
