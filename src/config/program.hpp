#pragma once

#include <algorithm>
#include <csignal>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/account.hpp"
#include "base/units.hpp"

namespace drover::config {

/// Stands, in a program's command and env, for the number of each of its processes.
constexpr const char* instance_placeholder = "{instance}";

constexpr const char* scheduler_command = "schedule:work";

enum class Restart { always, on_failure, never };

/// How a program's processes are started. A change here needs new ones.
struct Invocation {
    std::vector<std::string> command;
    std::string directory; ///< Empty, in an app: its current release.
    Account user;
    std::map<std::string, std::string> env; ///< With its app's.
    int umask = -1;                         ///< Below 0: the master's.
    int first_instance = 0;
    std::set<std::string> withheld; ///< The master's variables that are not inherited.

    bool operator==(const Invocation&) const = default;
};

struct Program {
    std::string name;
    Invocation invocation;
    int count = 1;
    int order = 0; ///< The lowest starts first, and stops last.
    bool autostart = true;
    Restart restart = Restart::always;
    std::vector<int> exit_codes{0}; ///< Those that are no failure.
    int stop_signal = SIGTERM;
    bool stop_group = false;   ///< The signal goes to its whole process group.
    Seconds stop_timeout = 10; ///< 0: wait for ever.
    bool restart_on_deploy = true;

    /// Whether it is `artisan schedule:work`, perhaps behind a shell. Its tasks then outlast its replacement.
    [[nodiscard]] bool is_scheduler() const {
        return std::ranges::any_of(invocation.command, [](const std::string& word) {
            return word.find(scheduler_command) != std::string::npos;
        });
    }
    bool operator==(const Program&) const = default;
};

} // namespace drover::config
