// Decides which URLs each --remote-header is for, so that a token that is kept in one place never
// follows a URL from another.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "remote/client/options.h"
#include "support/error.h"
#include "tools/granary/settings.h"

namespace granary {

// Splits NAME=VALUE. No error shows the text, which may be a secret.
Result<std::pair<std::string, std::string>> SplitPair(const std::string& pair);

// A source's headers, and its leave to send them unencrypted, are for the URLs that it names. If it
// names none, they are for those that the sources which it overrides have set.
Result<std::vector<UrlHeaders>> BindHeaders(const SettingSources& sources);

}  // namespace granary
