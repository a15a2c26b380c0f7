#include "engine/memory_plan.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <malloc.h>
#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/descriptor.h"
#include "capture/live/live_source.h"
#include "engine/option_values.h"
#include "executor/execute.h"

namespace tq {
namespace {

constexpr size_t kMiB = 1 << 20;
constexpr size_t kSmallestLimit = 32 * kMiB;
constexpr size_t kDefaultLimit = 1024 * kMiB;
constexpr size_t kDefaultRing = 64 * kMiB;
constexpr size_t kSmallestBudget = 6 * kMiB;
// Code, libraries, a compiled query of up to 1 MiB and the allocator's own.
constexpr size_t kProcessMemory = 13 * kMiB;
// A stack, and the columns of a batch.
constexpr size_t kThreadMemory = 3 * kMiB / 2;
// With less than this for each, more threads would crowd out the state.
constexpr size_t kLimitForEachThread = 16 * kMiB;
constexpr size_t kCompressorMemory = 2 * kMiB;
constexpr size_t kMostThreads = 256;

// Empty if it cannot be read.
std::string read_system_file(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text(4096, '\0');
  text.resize(file ? std::max<ssize_t>(read(file.get(), text.data(), text.size()), 0) : 0);
  return text;
}

// The text of a setting in this process's control group and in each one above it.
std::vector<std::string> cgroup_settings(const std::string& name) {
  const std::string groups = read_system_file("/proc/self/cgroup");
  const size_t line = groups.find("0::/");
  std::string group = line == std::string::npos ? "" : groups.substr(line + 3, groups.find('\n', line) - line - 3);
  std::vector<std::string> settings;
  for (; group.size() > 1; group.resize(group.rfind('/'))) {
    settings.push_back(read_system_file(fmt::format("/sys/fs/cgroup{}/{}", group, name)));
  }
  settings.push_back(read_system_file("/sys/fs/cgroup/" + name));
  return settings;
}

size_t available_memory() {
  size_t memory = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  std::vector<std::string> limits = cgroup_settings("memory.max");
  limits.push_back(read_system_file("/sys/fs/cgroup/memory/memory.limit_in_bytes"));
  for (const std::string& text : limits) {
    if (const size_t limit = std::strtoull(text.c_str(), nullptr, 10)) memory = std::min(memory, limit);
  }
  return memory;
}

size_t memory_in_status(std::string_view name) {
  const std::string status = read_system_file("/proc/self/status");
  const size_t line = status.find(name);
  return line == std::string::npos ? 0 : std::strtoull(status.c_str() + line + name.size(), nullptr, 10) << 10;
}

size_t available_cores() {
  cpu_set_t cores;
  size_t count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
  for (const std::string& text : cgroup_settings("cpu.max")) {
    char* rest = nullptr;
    const size_t quota = std::strtoull(text.c_str(), &rest, 10);
    const size_t period = std::strtoull(rest, nullptr, 10);
    if (quota && period) count = std::min(count, (quota + period - 1) / period);
  }
  return count;
}

size_t ring_size(const MemoryRequest& request, size_t limit) {
  if (request.interfaces == 0) return 0;
  if (request.capture_ring.empty()) return std::clamp(limit / 4 / request.interfaces, kSmallestRing, kDefaultRing);
  const size_t size = size_option("-B", request.capture_ring);
  if (size < 4096 || size > INT32_MAX) throw UsageError("-B takes a size from 4KiB to below 2GiB, with its unit");
  return size;
}

size_t memory_limit(const std::string& option) {
  const size_t limit = option.empty() ? std::clamp(available_memory() / 2, kSmallestLimit, kDefaultLimit)
                                      : size_option("--memory", option);
  if (limit < kSmallestLimit) throw UsageError("--memory must be at least 32MiB");
  return limit;
}

size_t lanes_per_thread(const MemoryPlan& plan, size_t results) {
  constexpr size_t kManyResults = 4;
  constexpr size_t kMostLanes = 32;
  const size_t affordable = plan.limit / (2 * kLimitForEachThread);
  const size_t usual =
      plan.threads > 1 ? std::clamp<size_t>(affordable / plan.threads, 1, ExecuteOptions::kUsualLanes) : 1;
  // Many queries take turns at long stretches of the input, if the executor finds that to pay.
  return results < kManyResults ? usual : std::max(usual, std::min(affordable / 2, kMostLanes) / plan.threads);
}

}  // namespace

size_t memory_for_tables(const std::string& limit) { return memory_limit(limit) - kProcessMemory - kSmallestBudget; }

MemoryPlan plan_memory(const MemoryRequest& request) {
  const size_t limit = memory_limit(request.limit);
  MemoryPlan plan{limit};
  plan.threads =
      std::min({request.threads ? request.threads : available_cores(), limit / kLimitForEachThread, kMostThreads});
  if (request.interfaces == 0) plan.lanes_per_thread = lanes_per_thread(plan, request.results);
  const size_t largest_buffer = request.compresses ? kMiB : kMiB / 8;
  plan.output_buffer = std::clamp<size_t>(limit / 64 / std::max<size_t>(request.results, 1), 1024, largest_buffer);
  plan.gathered_rows = std::min(2 * kMiB, limit / 8 / std::max<size_t>(request.gathering_results, 1));
  plan.capture_ring = ring_size(request, limit);
  // Each thread that writes compresses for itself. The share of the limit is for the allocator's waste.
  const size_t own =
      kProcessMemory + std::max(request.query_memory, kMiB) - kMiB + limit / 32 +
      plan.threads * (plan.lanes_per_thread * kThreadMemory + (request.compresses ? kCompressorMemory : 0)) +
      request.results * plan.output_buffer + request.gathering_results * plan.gathered_rows +
      request.interfaces * std::max(plan.capture_ring, kSmallestRing);
  if (own + kSmallestBudget > limit) {
    throw UsageError(fmt::format("--memory must be at least {}MiB for this run{}", (own + kSmallestBudget) / kMiB + 2,
                                 request.interfaces                       ? ", as it includes the capture buffer (-B)"
                                 : request.query_memory > kSmallestBudget ? ", as it includes the query and its tables"
                                                                          : ""));
  }
  plan.budget = limit - own;
  return plan;
}

size_t allocated_memory() {
  const struct mallinfo2 heap = mallinfo2();
  if (heap.fordblks > kMiB) malloc_trim(0);
  return heap.uordblks + heap.hblkhd;
}

size_t resident_memory() { return memory_in_status("VmRSS:"); }
size_t peak_resident_memory() { return memory_in_status("VmHWM:"); }

}  // namespace tq
