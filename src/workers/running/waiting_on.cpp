#include "workers/running/waiting_on.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace drover::workers {
namespace {

using ProcessState = os::Waiting::State;

/// SQLite waits for a lock in sleeps up to this long, and Guzzle in shorter ones between its looks.
constexpr Seconds longest_library_sleep = 0.1;
/// Of a process's age.
constexpr Seconds age_error = 0.02;

/// Laravel raises no event for a query that fails. So a query that is noted may be over, and the job may have
/// gone on to something else.
bool is_still_under_way(const bridge::Activity& activity, const os::Waiting& process,
                        const std::vector<Subprocess>& subprocesses, Seconds now) {
    if (!subprocesses.empty() && subprocesses.back().age < now - activity.since - age_error)
        return false;
    const bool runs_in_process = activity.kind == bridge::Activity::Kind::http || activity.driver == "sqlite";
    switch (process.state) {
    case ProcessState::computes:
        return runs_in_process;
    case ProcessState::sleeps:
        return runs_in_process && process.sleep_length.value_or(0) <= longest_library_sleep;
    case ProcessState::waits:
        return activity.driver != "sqlite" || process.peers.empty();
    case ProcessState::unknown:
        break;
    }
    return true;
}

Json noted_activity(const bridge::Activity& activity, Seconds now) {
    const Seconds span = std::max(0.0, now - activity.since);
    if (activity.kind == bridge::Activity::Kind::query)
        return {{"kind", "query"},
                {"text", "a query: " + activity.text},
                {"seconds", span},
                {"sql", activity.text},
                {"driver", activity.driver}};
    return {{"kind", "http"},
            {"text", fmt::format("an HTTP request: {} {}:{}{}", activity.method, activity.host, activity.port,
                                 activity.text)},
            {"seconds", span},
            {"method", activity.method},
            {"host", activity.host},
            {"port", activity.port},
            {"path", activity.text}};
}

} // namespace

Json waiting_on(const std::optional<bridge::Activity>& activity, const os::Waiting& process,
                const std::vector<Subprocess>& subprocesses, Seconds now) {
    if (activity && is_still_under_way(*activity, process, subprocesses, now))
        return noted_activity(*activity, now);
    if (!process.peers.empty())
        return {{"kind", "network"},
                {"text", "the network: " + join(process.peers, ", ")},
                {"peers", process.peers}};
    if (process.state == ProcessState::computes)
        return {{"kind", "cpu"}, {"text", "nothing; it is computing"}};
    if (!subprocesses.empty()) {
        const Subprocess& last = subprocesses.back();
        const auto others =
            subprocesses.size() > 1 ? fmt::format(", or one of {} more", subprocesses.size() - 1) : "";
        return {{"kind", "subprocess"},
                {"text", fmt::format("a subprocess: {}, pid {}{}", last.program, last.pid, others)},
                {"seconds", last.age},
                {"program", last.program},
                {"pid", last.pid}};
    }
    if (process.state == ProcessState::sleeps)
        return {{"kind", "sleep"}, {"text", "a sleep in its own code"}};
    return {};
}

} // namespace drover::workers
