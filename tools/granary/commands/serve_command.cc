#include "tools/granary/commands/serve_command.h"

#include <malloc.h>
#include <sys/resource.h>

#include <tuple>

#include "report/html.h"
#include "report/json.h"
#include "report/metrics.h"
#include "support/interrupt.h"
#include "tools/granary/commands/measuring.h"
#include "tools/granary/common/console.h"
#include "tools/granary/common/daemon.h"
#include "tools/granary/common/version.h"
#include "tools/task/build_id.h"

namespace granary {
namespace {

// Each client, job and table file takes descriptors, and the usual 1,024 is only a soft limit.
void RaiseDescriptorLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// glibc keeps what a thread frees for that thread, so each one that has ever moved a large blob
// would hold on to tens of megabytes.
void ReturnFreedMemory(const std::stop_token& stop) {
  while (SleepUnlessStopped(std::chrono::seconds(1), stop)) malloc_trim(0);
}

HttpPage ReportPage(const ServerView& server, std::string path, std::string content_type,
                    std::string (*render)(const CacheSummary&, const Query&)) {
  const auto make = [&server, render](const HttpQuery& query) -> Result<std::string> {
    const auto read = [&](const auto& visit) { return server.ReadBuilds(visit); };
    const Selection selection = GRANARY_TRY(ParseSelection(query));
    return render(GRANARY_TRY(Summarise(read, selection)), query);
  };
  const auto check = [](const HttpQuery& query) {
    return ParseSelection(query).transform([](const Selection&) {});
  };
  return {std::move(path), std::move(content_type), make, check};
}

Result<std::string> MetricsOf(const ServerView& server) {
  return Metrics(GRANARY_TRY(server.Activity()), kProgramVersion, BuildId());
}

std::vector<HttpPage> MakePages(const ServerView& server) {
  return {ReportPage(server, "/", "text/html; charset=utf-8", ServedHtmlReport),
          ReportPage(server, "/report.json", "application/json",
                     [](const CacheSummary& summary, const Query&) { return JsonReport(summary); }),
          {"/metrics", "text/plain; version=0.0.4; charset=utf-8",
           [&](const HttpQuery&) { return MetricsOf(server); }}};
}

}  // namespace

Status RunServe(const ServerOptions& options) {
  RaiseDescriptorLimit();
  const HangupSignal hangup;
  const std::stop_source stop;
  const std::jthread signals = StopOnSignal(stop);
  const std::jthread trimmer(ReturnFreedMemory);
  const PinnedTaskProgram pinned = GRANARY_TRY(PinTaskProgram(options.ptxas));
  ServerOptions offer = options;
  ServerHost host{pinned.program, PrintWarning, MakePages};
  MeasuringHost measuring;
  if (!options.measures.empty()) {
    measuring = GRANARY_TRY(MeasuringHost::Start(options.measures, pinned.program, options.jobs));
    offer.jobs = 1;
    host.make_executor = measuring.make_executor;
  }
  const auto server = GRANARY_TRY(Server::Start(offer, host));
  GRANARY_TRY(PrintResult(Format("listening on {}\n", server->Url())));
  if (!options.http.empty())
    GRANARY_TRY(PrintResult(Format("reporting on {}\n", server->HttpUrl())));
  if (!options.measures.empty())
    GRANARY_TRY(PrintResult(Format("measuring '{}'\n", measuring.processor)));

  while (hangup.Await(stop.get_token())) {
    const bool is_intact = server->Reload();
    std::ignore = PrintResult(is_intact ? "reloaded\n" : "reloaded all but the damaged files\n");
  }
  return {};
}

}  // namespace granary
