#include "compiler/plan/in_place.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <vector>

namespace granary {
namespace {

using Action = Plan::Action;

// Whether `holds` is true of the step, or of one inside it.
bool AnyStep(const Plan::Step& step, const auto& holds) {
  if (holds(step)) return true;
  for (const Plan::Steps& body : step.bodies) {
    for (const Plan::Step& inner : body) {
      if (AnyStep(inner, holds)) return true;
    }
  }
  return false;
}

bool Mentions(const Plan::Step& step, Plan::Location location) {
  return AnyStep(step, [&](const Plan::Step& each) {
    return std::ranges::contains(each.arguments, location);
  });
}

void Replace(Plan::Steps& steps, Plan::Location from, Plan::Location into) {
  for (Plan::Step& step : steps) {
    std::ranges::replace(step.arguments, from, into);
    for (Plan::Steps& body : step.bodies) Replace(body, from, into);
  }
}

void CopyIfRead(Plan::Steps& steps, std::set<int64_t>& read_later) {
  for (Plan::Step& step : std::views::reverse(steps)) {
    if (step.action == Action::kJournal && read_later.contains(step.arguments[0].position)) {
      const Plan::Location next = step.arguments[0];
      const Plan::Location current = {Plan::Space::kState, next.position};
      step = {Action::kCopy, {current, next}, {step.values[0], 0}, step.origin};
    }
    // One branch never follows the other.
    const std::set<int64_t> after = step.bodies.empty() ? std::set<int64_t>() : read_later;
    for (Plan::Steps& body : step.bodies) {
      std::set<int64_t> read = after;
      CopyIfRead(body, read);
      read_later.merge(read);
    }
    for (const auto& [space, position] : step.arguments) {
      if (space == Plan::Space::kState) read_later.insert(position);
    }
  }
}

}  // namespace

bool CarryInPlace(Plan::Steps& body, Plan::Location carried, Plan::Location next, bool can_grow) {
  // Only the parts of a concatenation are written before its first input is copied. They lie in
  // views, after the bytes that the copy fills.
  const auto copy = std::ranges::find_if(body, [&](const Plan::Step& step) {
    return step.action != Action::kReserve && step.action != Action::kView && Mentions(step, next);
  });
  if (copy == body.end() || copy->action != Action::kCopy ||
      copy->arguments != std::vector{carried, next} || copy->values[1] != 0 ||
      std::any_of(copy + 1, body.end(),
                  [&](const auto& step) { return Mentions(step, carried); })) {
    return false;
  }
  const auto reserves = [&](const Plan::Step& step) {
    return step.action == Action::kReserve && step.arguments[0] == next;
  };
  const auto resizes = [&](const Plan::Step& step) {
    return reserves(step) && step.values[0] != copy->values[0];
  };
  if (!can_grow &&
      std::ranges::any_of(body, [&](const auto& step) { return AnyStep(step, resizes); }))
    return false;

  body.erase(copy);
  if (!can_grow) std::erase_if(body, reserves);
  for (Plan::Step& step : body) {
    if (reserves(step)) step.action = Action::kGrow;
  }
  Replace(body, next, carried);
  return true;
}

void CopyStateThatIsReadLater(Plan::Steps& steps) {
  std::set<int64_t> read_later;
  CopyIfRead(steps, read_later);
}

}  // namespace granary
