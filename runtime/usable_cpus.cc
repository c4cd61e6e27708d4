#include "runtime/usable_cpus.h"

#include <fcntl.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

namespace granary::runtime {
namespace {

constexpr size_t kMaxLineBytes = 4096;

enum class Version : uint8_t { kOne, kTwo };

struct Path {
  char text[kMaxLineBytes] = {};

  // A path that does not fit becomes empty, and so names nothing.
  void Set(const char* first, const char* second = "", const char* third = "") {
    if (snprintf(text, sizeof(text), "%s%s%s", first, second, third) >= int{sizeof(text)})
      text[0] = '\0';
  }
};

// Calls `use` with each line of a file, which it may change. The end of a long line is cut off.
void ForEachLine(const char* folder, const char* name, auto use) {
  Path line;
  line.Set(folder, name);
  const int file = open(line.text, O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  size_t length = 0;
  char chunk[1024];
  for (ssize_t count = 0; (count = read(file, chunk, sizeof(chunk))) > 0;) {
    for (ssize_t i = 0; i < count; ++i) {
      if (chunk[i] == '\n') {
        line.text[length] = '\0';
        use(line.text);
        length = 0;
      } else if (length + 1 < sizeof(line.text)) {
        line.text[length++] = chunk[i];
      }
    }
  }
  close(file);
}

// Returns the text before the first separator, and moves `rest` past it.
char* TakeField(char*& rest, char separator) {
  char* field = rest;
  while (*rest != '\0' && *rest != separator) ++rest;
  if (*rest != '\0') *rest++ = '\0';
  return field;
}

bool ListsCpu(char* controllers) {
  while (*controllers != '\0') {
    if (strcmp(TakeField(controllers, ','), "cpu") == 0) return true;
  }
  return false;
}

// The kernel writes a space or a backslash in a mount's paths as \ooo.
const char* Unescape(char* path) {
  char* into = path;
  for (const char* from = path; *from != '\0'; ++from) {
    const bool is_escape = *from == '\\' && strlen(from) > 3;
    *into++ = is_escape ? static_cast<char>((from[1] & 7) << 6 | (from[2] & 7) << 3 | (from[3] & 7))
                        : *from;
    if (is_escape) from += 3;
  }
  *into = '\0';
  return path;
}

// Returns 0 for "max" and "-1", which mean that there is no limit.
uint64_t Microseconds(const char* text) {
  uint64_t number = 0;
  for (; *text >= '0' && *text <= '9'; ++text) number = (number * 10) + (*text - '0');
  return number;
}

// Lowers `cpus` to the quota of the cgroup in `folder`.
void ApplyQuota(const char* folder, Version version, int& cpus) {
  uint64_t quota = 0;
  uint64_t period = 0;
  if (version == Version::kOne) {
    ForEachLine(folder, "/cpu.cfs_quota_us", [&](char* line) { quota = Microseconds(line); });
    ForEachLine(folder, "/cpu.cfs_period_us", [&](char* line) { period = Microseconds(line); });
  } else {
    ForEachLine(folder, "/cpu.max", [&](char* line) {
      quota = Microseconds(TakeField(line, ' '));
      period = Microseconds(line);
    });
  }
  if (quota == 0 || period == 0) return;
  const uint64_t allowed = ((quota - 1) / period) + 1;
  if (allowed < static_cast<uint64_t>(cpus)) cpus = static_cast<int>(allowed);
}

struct Mount {
  const char* top;  // The cgroup at the mount point. In a container it is often not the root.
  const char* point;
  bool is_wanted;
};

// See proc_pid_mountinfo(5).
Mount ParseMount(char* line, Version wanted) {
  for (int field = 0; field < 3; ++field) TakeField(line, ' ');
  const char* top = Unescape(TakeField(line, ' '));
  const char* point = Unescape(TakeField(line, ' '));
  while (*line != '\0' && strcmp(TakeField(line, ' '), "-") != 0) continue;
  const char* type = TakeField(line, ' ');
  TakeField(line, ' ');
  return {top, point,
          wanted == Version::kTwo ? strcmp(type, "cgroup2") == 0
                                  : strcmp(type, "cgroup") == 0 && ListsCpu(line)};
}

// Applies the quotas of `group` and of as many above it as the mount shows.
void ApplyQuotas(const char* root, const Mount& mount, const char* group, Version version,
                 int& cpus) {
  const size_t top_length = strcmp(mount.top, "/") == 0 ? 0 : strlen(mount.top);
  if (strncmp(group, mount.top, top_length) != 0) return;
  const char* below = group + top_length;
  // A group outside the process's cgroup namespace starts with "/..".
  if ((*below != '/' && *below != '\0') || strncmp(below, "/..", 3) == 0) return;

  Path folder;
  folder.Set(root, mount.point, below);
  const size_t point_length = strlen(root) + strlen(mount.point);
  for (size_t end = strlen(folder.text); end >= point_length && end > 0; --end) {
    if (folder.text[end] != '/' && folder.text[end] != '\0') continue;
    folder.text[end] = '\0';
    ApplyQuota(folder.text, version, cpus);
  }
}

}  // namespace

int CgroupCpuQuota(const char* root) {
  int cpus = kMaxCpus;
  // A line is ID:CONTROLLERS:GROUP, and that of version 2 lists no controllers.
  ForEachLine(root, "/proc/self/cgroup", [&](char* group) {
    TakeField(group, ':');
    char* controllers = TakeField(group, ':');
    const Version version = *controllers == '\0' ? Version::kTwo : Version::kOne;
    if (version == Version::kOne && !ListsCpu(controllers)) return;
    ForEachLine(root, "/proc/self/mountinfo", [&](char* line) {
      if (const Mount mount = ParseMount(line, version); mount.is_wanted)
        ApplyQuotas(root, mount, group, version, cpus);
    });
  });
  return cpus;
}

int UsableCpus() {
  cpu_set_t set;
  static_assert(CPU_SETSIZE == kMaxCpus);  // The call fails on a machine with more.
  const int allowed = sched_getaffinity(0, sizeof(set), &set) == 0 ? CPU_COUNT(&set) : kMaxCpus;
  const int quota = CgroupCpuQuota("");
  return quota < allowed ? quota : allowed;
}

}  // namespace granary::runtime
