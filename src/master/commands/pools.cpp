// `drover scale`, `drover pause` and `drover resume`.

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "master/commands/commands.hpp"
#include "master/pause_file.hpp"
#include "policy/scaling/progress.hpp"

namespace drover::master {
namespace {

PoolId only_pool_of(const Target& target) {
    const auto pools = target.pools();
    if (pools.size() == 1)
        return pools[0];
    std::vector<std::string> names;
    std::ranges::transform(pools, std::back_inserter(names), &PoolId::text);
    throw control::CommandError(control::bad_usage, "name one pool: " + join(names, ", "));
}

Dispatcher::Progress scale(const Call& call, HostRef host, telemetry::EventLog& events) {
    const PoolId id = only_pool_of(find_target(host, call));
    const int min = call.request.min_workers;
    const int max = call.request.max_workers;
    if (min < 0 || min > max || max > config::worker_limit)
        throw control::CommandError(
            control::bad_usage,
            fmt::format("a size is N or MIN..MAX, from 0 to {}, with MIN at most MAX", config::worker_limit));
    const auto ref = policy::find_pool(host, id);
    policy::scale(ref.pool, min, max);
    const auto size = min == max ? count_of(max, "worker") : fmt::format("{}..{} workers", min, max);
    const auto text = fmt::format("scaled to {}, until the next reload", size);
    events.add(Level::info, ref.origin(), text, Topic::command);
    return progress_of([host, id, text] {
        auto result = policy::change_result(*host, {id});
        if (result && result->succeeded)
            result->text = id.text() + ": " + text;
        return result;
    });
}

bool is_paused_by_fleet(const Target& target) {
    return std::ranges::any_of(target.app->pools, [&](const auto& entry) {
        return entry.second.fleet.paused && (!target.pool || target.pool == &entry.second);
    });
}

Dispatcher::Progress set_paused(bool paused, const Call& call, HostRef host, telemetry::EventLog& events,
                                PauseFile& pauses) {
    const Target target = find_target(host, call);
    pauses.set(*target.app, target.pool, paused);
    events.add(Level::info, target.origin(), paused ? "paused" : "resumed", Topic::command);
    policy::Result result{
        true,
        target.name() + (paused ? ": paused; running jobs finish, and no new one starts" : ": resumed")};
    if (!paused && is_paused_by_fleet(target))
        result = {false,
                  result.text + " on this host, but the fleet's pause stays until `drover resume --fleet`"};
    try {
        pauses.write();
    } catch (const std::system_error& error) {
        result = {false,
                  fmt::format("{}, but only until the master stops: cannot {}", result.text, error.what())};
    }
    return progress_of([host, pools = target.pools(), result] {
        return policy::has_pause_taken_effect(*host, pools) ? std::optional(result) : std::nullopt;
    });
}

} // namespace

void add_pool_commands(Dispatcher& dispatcher, HostRef host, telemetry::EventLog& events, PauseFile& pauses) {
    dispatcher.answer_when_done("scale",
                                [host, &events](const Call& call) { return scale(call, host, events); });

    dispatcher.answer_when_done("pause", [host, &events, &pauses](const Call& call) {
        return set_paused(true, call, host, events, pauses);
    });

    dispatcher.answer_when_done("resume", [host, &events, &pauses](const Call& call) {
        return set_paused(false, call, host, events, pauses);
    });
}

} // namespace drover::master
