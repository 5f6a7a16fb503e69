#include "policy/state.hpp"

#include <fmt/core.h>

namespace drover::policy {

const char* name_of(Phase phase) {
    switch (phase) {
    case Phase::booting:
        return "booting";
    case Phase::waiting:
        return "standby";
    case Phase::looking:
    case Phase::idle:
        return "idle";
    case Phase::busy:
        return "busy";
    }
    return "";
}

const char* name_of(Reason reason) {
    switch (reason) {
    case Reason::none:
        return "";
    case Reason::deploy:
        return "deploy";
    case Reason::reload:
        return "reload";
    case Reason::max_jobs:
        return "max_jobs";
    case Reason::max_time:
        return "max_time";
    case Reason::memory:
        return "memory";
    case Reason::surplus:
        return "surplus";
    case Reason::pause:
        return "pause";
    case Reason::stop:
        return "stop";
    case Reason::detached:
        return "detached";
    case Reason::boot_timeout:
        return "boot_timeout";
    case Reason::pop_timeout:
        return "pop_timeout";
    case Reason::exit_timeout:
        return "exit_timeout";
    case Reason::stop_timeout:
        return "stop_timeout";
    case Reason::stop_now:
        return "stop_now";
    case Reason::kill_memory:
        return "kill_memory";
    case Reason::hung:
        return "hung";
    case Reason::timeout:
        return "timeout";
    case Reason::quit:
        return "quit";
    case Reason::boot_failed:
        return "boot_failed";
    case Reason::crash:
        return "crash";
    }
    return "";
}

std::string describe(const Job& job) {
    return fmt::format("{} (id {}, attempt {})", job.name, job.id, job.attempt);
}

} // namespace drover::policy
