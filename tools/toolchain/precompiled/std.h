// The standard headers, which every source gets precompiled.

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <charconv>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <expected>
#include <filesystem>
#include <format>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <optional>
#include <random>
#include <ranges>
#include <set>
#include <source_location>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

// Clang instantiates what this uses once, here, instead of in every source.
inline std::string InstantiateCommonTemplates(std::vector<std::string> names,
                                              std::vector<int64_t> numbers) {
  names.push_back(names.front() + std::string(std::string_view("")));
  numbers.insert(numbers.end(), numbers.begin(), numbers.end());
  numbers.push_back(std::ranges::count(std::vector(numbers), 0));
  return std::format("{} {}", std::vector(names).front(), numbers.front());
}
