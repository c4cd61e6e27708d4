// How to reach a server of the Remote Execution API. Nothing here changes what is compiled.
#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace granary {

// By name, in lower case. Their values are secrets: no message shows one.
using Headers = std::map<std::string, std::string>;

// Headers for one server, which no other is sent.
struct UrlHeaders {
  std::string url;
  Headers headers;
  bool may_be_unencrypted = false;  // Whether this URL's headers may cross a network without TLS.
};

struct ConnectionOptions {
  std::string instance;
  std::vector<UrlHeaders> headers;  // Of two with one URL and name, the later counts.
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
