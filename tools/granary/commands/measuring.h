// Makes `serve` or `worker` measure for the tuners of a farm.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "executor/executor.h"
#include "remote/task_program.h"

namespace granary {

struct MeasuringHost {
  // `device` is `cpu` or `gpu`. Each round's candidates are compiled in `jobs` processes.
  static Result<MeasuringHost> Start(std::string_view device, const TaskProgram& program, int jobs);

  std::string processor;
  std::function<std::unique_ptr<Executor>()> make_executor;
};

}  // namespace granary
