// Parsing these takes longer than checking a source, so clang-tidy reads them precompiled.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <expected>
#include <filesystem>
#include <format>
#include <functional>
#include <map>
#include <mutex>
#include <random>
#include <ranges>
#include <thread>

// Instantiates the formatting machinery here, once.
inline std::string PrecompiledFormat() { return std::format("{}", 0); }
