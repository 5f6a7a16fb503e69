#include "os/machine.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <limits>

#include <sched.h>
#include <sys/utsname.h>

#include "base/text.hpp"
#include "os/files.hpp"

namespace drover::os {

namespace fs = std::filesystem;

std::optional<std::int64_t> number_after(const std::string& text, std::string_view label) {
    const auto at = text.find(label);
    if (at == std::string::npos)
        return std::nullopt;
    const char* start = text.c_str() + at + label.size();
    char* end = nullptr;
    const auto number = std::strtoll(start, &end, 10);
    return end == start ? std::nullopt : std::optional<std::int64_t>(number);
}

std::string host_name() {
    utsname names{};
    uname(&names);
    return names.nodename;
}

Machine::Machine(std::string root) : root_(std::move(root)) {
    const auto mount = root_ + "/sys/fs/cgroup";
    constexpr std::string_view v2_prefix = "0::";
    constexpr std::string_view v1_memory = ":memory:";
    for (const auto& line : split(read_if_there(root_ + "/proc/self/cgroup"), '\n')) {
        if (line.starts_with(v2_prefix)) {
            std::error_code unreadable;
            const auto tree = fs::exists(mount + "/unified", unreadable) ? mount + "/unified" : mount;
            cgroup_ = tree + line.substr(v2_prefix.size());
        } else if (const auto at = line.find(v1_memory); at != std::string::npos) {
            memory_cgroup_v1_ = mount + "/memory" + line.substr(at + v1_memory.size());
        }
    }
}

template <class Visit>
void Machine::each_cgroup(const std::string& innermost, Visit visit) const {
    for (fs::path group = innermost; group.string().starts_with(root_ + "/sys/fs/cgroup");
         group = group.parent_path())
        visit([&](const char* file, std::string_view label = "") {
            return number_after(read_if_there(group / file), label);
        });
}

int Machine::cores() const {
    cpu_set_t allowed;
    std::int64_t count = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    each_cgroup(cgroup_, [&](auto number) {
        const auto period = number("cpu.max", " ").value_or(0);
        if (const auto quota = number("cpu.max"); quota && period > 0)
            count = std::min(count, (*quota + period - 1) / period);
    });
    return static_cast<int>(std::max<std::int64_t>(count, 1));
}

Bytes Machine::free_memory() const {
    const auto available = number_after(read_if_there(root_ + "/proc/meminfo"), "MemAvailable:");
    Bytes free = available ? *available * 1024 : std::numeric_limits<Bytes>::max();
    const auto apply_limit = [&](auto number, const char* limit_file, const char* used_file,
                                 const std::string& cache_prefix) {
        if (const auto limit = number(limit_file)) {
            // The kernel reclaims active pages of files too, before it kills anything.
            const auto cache = number("memory.stat", cache_prefix + "inactive_file ").value_or(0) +
                               number("memory.stat", cache_prefix + "active_file ").value_or(0);
            const auto used = number(used_file).value_or(0) - cache;
            free = std::min(free, std::max<Bytes>(0, *limit - std::max<Bytes>(0, used)));
        }
    };
    each_cgroup(cgroup_, [&](auto number) {
        apply_limit(number, "memory.max", "memory.current", "\n");
        apply_limit(number, "memory.high", "memory.current", "\n");
    });
    each_cgroup(memory_cgroup_v1_, [&](auto number) {
        apply_limit(number, "memory.limit_in_bytes", "memory.usage_in_bytes", "total_");
    });
    return free;
}

} // namespace drover::os
