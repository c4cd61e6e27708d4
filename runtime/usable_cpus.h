// Finds how many threads of this process can run at once, which is the default size of a thread
// pool and the compiler's default number of jobs.
#pragma once

namespace granary::runtime {

inline constexpr int kMaxCpus = 1024;

// Returns the number of CPUs in the calling thread's affinity mask, or its cgroup's quota if that
// is lower. The result is from 1 to kMaxCpus.
int UsableCpus();

// Returns the tightest CPU quota of this process's cgroup and its ancestors, under cgroups v1 or
// v2, rounded up to whole CPUs. Returns kMaxCpus if there is none, or none can be read. `root` is
// put before every path; it is empty except in tests.
int CgroupCpuQuota(const char* root);

}  // namespace granary::runtime
