#include "remote/worker/worker.h"

#include <unistd.h>

#include <array>
#include <climits>
#include <thread>
#include <utility>
#include <vector>

#include "remote/worker/session.h"

namespace granary {
namespace {

// A second bot with the same id would end the first one's session, and containers share host names
// and process ids.
std::string NewWorkerId() {
  std::array<char, HOST_NAME_MAX + 1> host{};
  std::ignore = gethostname(host.data(), HOST_NAME_MAX);
  return Format("{}-{}", std::string_view(host.data()), RandomUuid().substr(0, 13));
}

}  // namespace

Status Work(const WorkerOptions& options, const WorkerHost& host, const std::stop_token& drain) {
  const std::string id = NewWorkerId();
  std::vector<Session> sessions;
  for (int job = 0; job < options.jobs; ++job) {
    sessions.emplace_back(Format("{}-{}", id, job), options, host);
    GRANARY_TRY(sessions.back().Join());
  }
  host.on_joined();

  // One job's failure drains the others.
  std::stop_source stop;
  const std::stop_callback on_drain(drain, [&] { stop.request_stop(); });
  std::vector<Status> ends(sessions.size());
  std::vector<std::jthread> threads;
  threads.reserve(sessions.size());
  for (size_t job = 0; job < sessions.size(); ++job) {
    threads.emplace_back([&, job] {
      ends[job] = sessions[job].Serve(stop.get_token());
      stop.request_stop();
    });
  }
  threads.clear();
  for (const Status& end : ends) GRANARY_TRY(end);
  return {};
}

}  // namespace granary
