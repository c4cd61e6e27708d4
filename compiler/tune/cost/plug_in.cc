#include "compiler/tune/cost/plug_in.h"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <istream>
#include <mutex>
#include <nlohmann/json.hpp>
#include <ostream>

#include "support/child_process.h"
#include "support/printable.h"

namespace granary {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxAnswerBytes = size_t{256} << 20;
constexpr int kMaxAnswerDepth = 8;
constexpr size_t kQuotedBytes = 80;

class PlugIn final : public CostModel {
 public:
  PlugIn(const std::filesystem::path& program, ChildProcess child)
      : name_(program.string()), child_(std::move(child)) {}

  Status Load(const std::string& state) override {
    GRANARY_TRY(Ask({{"op", "load"}, {"state", state}}));
    return {};
  }

  Result<std::string> Save() override {
    Json answer = GRANARY_TRY(Ask({{"op", "save"}}));
    if (!answer["state"].is_string())
      return Failure("answered 'save' without a string as its state");
    return answer["state"];
  }

  Status Update(std::span<const Measured> candidates) override {
    Json list = Json::array();
    for (const auto& [kernel, features, speed] : candidates)
      list.push_back({{"kernel", kernel}, {"features", features}, {"speed", speed}});
    GRANARY_TRY(Ask({{"op", "update"}, {"candidates", std::move(list)}}));
    return {};
  }

  Result<std::vector<double>> Predict(std::span<const Features> candidates) override {
    Json answer = GRANARY_TRY(Ask({{"op", "predict"}, {"features", candidates}}));
    const Json& scores = answer["scores"];
    if (!scores.is_array() || scores.size() != candidates.size() ||
        !std::ranges::all_of(scores, &Json::is_number)) {
      return Failure(
          Format("answered 'predict' without {} numbers as its scores", candidates.size()));
    }
    return scores.get<std::vector<double>>();
  }

 private:
  std::unexpected<Error> Failure(std::string_view what) const {
    return Fail("the cost model {} {}", name_, what);
  }

  // Ends the program and returns the error, after a send or recv that transferred nothing.
  std::unexpected<Error> ConnectionLost(ssize_t count) {
    const bool is_silent = count < 0 && errno == EAGAIN;
    const std::string end = child_.End();
    return Failure(is_silent ? "does not answer; does it flush its output?" : end);
  }

  Result<std::string> Exchange(std::string_view request) {
    const std::lock_guard lock(mutex_);
    if (child_.HasEnded()) return Failure("has ended");
    while (!request.empty()) {
      const ssize_t count = send(child_.Channel(), request.data(), request.size(), MSG_NOSIGNAL);
      if (count <= 0 && errno != EINTR) return ConnectionLost(count);
      request.remove_prefix(std::max<ssize_t>(count, 0));
    }
    std::string answer;
    for (std::string_view part; !part.contains('\n'); answer += part) {
      const ssize_t count = recv(child_.Channel(), buffer_.data(), buffer_.size(), 0);
      if (count == 0 || (count < 0 && errno != EINTR)) return ConnectionLost(count);
      if (answer.size() > kMaxAnswerBytes) return Failure("answered with a line of over 256 MiB");
      part = {buffer_.data(), static_cast<size_t>(std::max<ssize_t>(count, 0))};
    }
    return answer;
  }

  Result<Json> Ask(Json request) {
    request["feature_version"] = kFeatureVersion;
    const std::string line = GRANARY_TRY(Exchange(request.dump() + "\n"));
    const auto is_shallow = [](int depth, auto, const Json&) { return depth <= kMaxAnswerDepth; };
    Json answer = Json::parse(line, is_shallow, /*allow_exceptions=*/false);
    if (!answer.is_object()) {
      return Failure(Format("answered '{}' with '{}', which is not one JSON object",
                            request["op"].get<std::string>(),
                            Printable(line.substr(0, std::min(line.size() - 1, kQuotedBytes)))));
    }
    if (answer.contains("error")) return Failure("failed: " + answer["error"].dump());
    return answer;
  }

  std::string name_;
  std::mutex mutex_;
  ChildProcess child_;
  std::array<char, size_t{1} << 16> buffer_{};
};

Result<Json> Answer(CostModel& model, const Json& request) {
  const std::string op = request.at("op");
  if (op == "predict") {
    const auto candidates = request.at("features").get<std::vector<Features>>();
    return Json{{"scores", GRANARY_TRY(model.Predict(candidates))}};
  }
  if (op == "save") return Json{{"state", GRANARY_TRY(model.Save())}};
  if (op == "load") {
    GRANARY_TRY(model.Load(request.at("state")));
  } else if (op == "update") {
    std::vector<Measured> candidates;
    for (const Json& each : request.at("candidates"))
      candidates.push_back({each.at("kernel"), each.at("features"), each.at("speed")});
    GRANARY_TRY(model.Update(candidates));
  } else {
    return Fail("there is no operation '{}'", op);
  }
  return Json::object();
}

}  // namespace

Result<std::unique_ptr<CostModel>> StartPlugIn(const std::filesystem::path& program,
                                               std::chrono::seconds timeout) {
  ChildProcess child = GRANARY_TRY(WithContext(
      "the cost model", ChildProcess::Spawn(program, {}, ChildProcess::Environment::kInherited)));
  const timeval limit{.tv_sec = timeout.count()};
  for (const int direction : {SO_RCVTIMEO, SO_SNDTIMEO})
    GRANARY_CHECK(setsockopt(child.Channel(), SOL_SOCKET, direction, &limit, sizeof(limit)) == 0);
  return std::make_unique<PlugIn>(program, std::move(child));
}

void ServeCostModel(CostModel& model, std::istream& requests, std::ostream& answers) {
  for (std::string line; std::getline(requests, line);) {
    Result<Json> answer;
    try {
      answer = Answer(model, Json::parse(line));
    } catch (const Json::exception& malformed) {
      answer = Fail("{}", std::string_view(malformed.what()));
    }
    if (!answer) answer = Json{{"error", answer.error().message}};
    answers << answer->dump(-1, ' ', false, Json::error_handler_t::replace) << '\n' << std::flush;
  }
}

}  // namespace granary
