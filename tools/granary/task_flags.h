// The flags that say where tasks run and where their results are kept. All are settings.
#pragma once

#include <CLI/CLI.hpp>

#include "tools/granary/task_runner.h"

namespace granary {

// Each job takes two descriptors, and a process is commonly allowed 1,024.
constexpr int kMaxJobs = 256;

// Those that this process may run on, which in a container can be far fewer than the machine's.
int UsableCores();

// Adds --config. A command that has settings calls this first.
void AddConfigFlag(CLI::App& command);

void AddStoreFlags(CLI::App& command, StoreOptions& options);
void AddJobsFlag(CLI::App& command, int& jobs, int least);
void AddConnectionFlags(CLI::App& command, ConnectionOptions& options);
void AddPlatformFlag(CLI::App& command, std::map<std::string, std::string>& platform);
// All of the above, and those of the farm.
void AddTaskFlags(CLI::App& command, TaskOptions& options);

}  // namespace granary
