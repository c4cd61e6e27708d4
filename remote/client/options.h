// How to reach a server of the Remote Execution API. Nothing here changes what is compiled.
#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <string>

namespace granary {

struct ConnectionOptions {
  std::string instance;
  std::map<std::string, std::string> headers;  // Their values are secrets: no message shows one.
  // PEM files, for grpcs://. Without the first, the system's authorities are trusted.
  std::filesystem::path authority;
  std::filesystem::path certificate;
  std::filesystem::path key;
  // For how long a server that still answers may finish nothing.
  std::chrono::seconds timeout{60};
  // For the server's log. Any bytes.
  std::string model;
  std::string target;
  bool only_inspects = false;  // The lookups are no build.
};

}  // namespace granary
