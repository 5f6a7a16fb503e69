// `drover scale`.

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "master/commands/commands.hpp"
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
            fmt::format("give a number of workers or a range MIN..MAX, from 0 to {}, with MIN at most MAX",
                        config::worker_limit));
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

} // namespace

void add_scale_command(Dispatcher& dispatcher, HostRef host, telemetry::EventLog& events) {
    dispatcher.answer_when_done("scale",
                                [host, &events](const Call& call) { return scale(call, host, events); });
}

} // namespace drover::master
