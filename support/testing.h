// Holds the small helpers that tests in every folder use.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <source_location>
#include <stdexcept>
#include <string>
#include <string_view>

#include "support/error.h"

namespace granary {

// Returns the value of a result. A failure ends the test with its message.
template <typename T>
T Ok(Result<T> result, std::source_location where = std::source_location::current()) {
  if (!result)
    throw std::runtime_error(Format("line {}: {}", where.line(), result.error().message));
  return *std::move(result);
}

template <typename T>
std::string MessageOf(const Result<T>& result) {
  return result ? "(no error)" : result.error().message;
}

// Makes an empty folder, which Bazel removes after the test.
inline std::filesystem::path NewTestFolder() {
  static int count = 0;
  std::filesystem::path folder = Format("{}/folder{}", testing::TempDir(), count++);
  std::filesystem::remove_all(folder);
  std::filesystem::create_directories(folder);
  return folder;
}

inline std::string Repeat(std::string_view piece, int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += piece;
  return text;
}

}  // namespace granary
