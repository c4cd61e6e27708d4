#pragma once

#include "ir/graph/graph.h"
