#pragma once

// What another process is doing, as far as /proc shows that. The process is neither signalled nor stopped.

#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

#include "base/units.hpp"

namespace drover::os {

struct Waiting {
    enum class State { unknown, computes, sleeps, waits };

    State state = State::unknown;
    std::optional<Seconds> sleep_length;
    std::vector<std::string> peers; ///< ADDRESS:PORT of each TCP connection that it waits on.
};

/// The kernel shows most of this only to the process's own user, and some kernels not even then.
Waiting waiting_of(pid_t pid);

/// The name of its program, without the arguments.
std::string program_name_of(pid_t pid);

/// The user who logged in, even if the process has since become another, as under sudo.
std::optional<uid_t> login_user_of(pid_t pid);

} // namespace drover::os
