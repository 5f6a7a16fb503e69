#pragma once

// The cores and memory that the host and this process's cgroups allow.

#include <optional>
#include <string>
#include <string_view>

#include "base/units.hpp"

namespace drover::os {

/// The number that follows `label` in a /proc or cgroup file.
std::optional<std::int64_t> number_after(const std::string& text, std::string_view label);

std::string host_name();

class Machine {
public:
    /// `root` is a prefix for the paths in /proc and /sys, so that tests can supply their own.
    explicit Machine(std::string root = "");

    [[nodiscard]] int cores() const;
    /// The least of what the host and each enclosing cgroup have left. Reclaimable cache counts as free.
    [[nodiscard]] Bytes free_memory() const;
    /// This process's directory in the cgroup v2 tree, or nothing.
    [[nodiscard]] const std::string& cgroup() const { return cgroup_; }

private:
    template <class Visit>
    void each_cgroup(const std::string& innermost, Visit visit) const;

    std::string root_;
    std::string cgroup_;
    std::string memory_cgroup_v1_;
};

} // namespace drover::os
