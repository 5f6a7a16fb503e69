// `drover pause` and `drover resume`, for whole pools, a queue or a class.

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/values.hpp"
#include "master/commands/commands.hpp"
#include "master/pause_file.hpp"
#include "os/clock.hpp"
#include "policy/holds/breaker.hpp"
#include "policy/holds/list.hpp"
#include "policy/scaling/progress.hpp"

namespace drover::master {
namespace {

using control::CommandError;

std::string queue_named_by(const control::Request& request) {
    std::string queue(trim(request.option("queue")));
    if (queue.empty() || queue.size() > config::queue_name_limit || printable(queue) != queue)
        throw CommandError(control::bad_usage,
                           "a queue's name needs 1 to 200 printable characters, in UTF-8");
    if (queue.find(',') != std::string::npos)
        throw CommandError(control::bad_usage, "name one queue at a time, or several with `*`");
    return queue;
}

void require_served(const Target& target, const std::string& queue) {
    std::vector<std::string> served;
    for (const PoolId& id : target.pools()) {
        const policy::Pool& pool = target.app->pools.at(id.pool);
        // Only a booted worker can tell the connection's default queue.
        if (pool.config.queues.empty() && pool.connection.empty())
            return;
        for (const auto& [name, state] : pool.queues) {
            if (matches(name, queue) || matches(queue, name))
                return;
            if (!pool.lane_of(state).found && served.size() < 20)
                served.push_back(name);
        }
    }
    throw CommandError(control::bad_usage, fmt::format("{} serves no queue `{}`; it has {}", target.name(),
                                                       queue, served.empty() ? "none" : join(served, ", ")));
}

bool is_known_class(const policy::App& app, const std::string& pattern) {
    return std::ranges::any_of(policy::known_classes(app), [&](const auto& name) {
        return matches(pattern, name) || matches(name, pattern);
    });
}

/// A name without its namespace, in another case, or whose backslashes a shell has eaten, would hold nothing.
void refuse_mistyped_class(const policy::App& app, const std::string& pattern) {
    const auto folded = [](const std::string& name) {
        auto text = lower(name);
        std::erase_if(text, [](char c) { return c == '\\' || c == '/'; });
        return text;
    };
    if (is_known_class(app, pattern))
        return;
    for (const auto& name : policy::known_classes(app)) {
        const bool is_part = lower(name).ends_with('\\' + lower(pattern)) || name.starts_with(pattern + " (");
        if (is_part || matches(folded(pattern), folded(name)))
            throw CommandError(
                control::bad_usage,
                fmt::format("no class is named `{}`; did you mean '{}', in quotes?", pattern, name));
    }
}

std::vector<std::string> pools_without_class_holds(const Target& target) {
    std::vector<std::string> names;
    for (const PoolId& id : target.pools()) {
        if (target.app->pools.at(id.pool).hold_support == policy::HoldSupport::queues)
            names.push_back(id.text());
    }
    return names;
}

std::vector<std::string> remarks_on_class(const Target& target, const std::string& job_class) {
    std::vector<std::string> remarks;
    if (const auto pools = pools_without_class_holds(target); !pools.empty())
        remarks.push_back("it still runs in " + join(pools, ", ") + ", where only whole queues can be held");
    if (!is_known_class(*target.app, job_class))
        remarks.emplace_back("the name cannot be checked, since no such job has run yet; it needs its "
                             "namespace, as in 'App\\Jobs\\Charge'");
    return remarks;
}

/// Writes the file, and waits until no worker can start a job that is paused.
Dispatcher::Progress finish_pausing(HostRef host, const Target& target, const PauseFile& pauses,
                                    policy::Result result) {
    try {
        pauses.write();
    } catch (const std::system_error& error) {
        result = {false,
                  fmt::format("{}, but only until the master stops: cannot {}", result.text, error.what())};
    }
    return progress_of([host, name = target.app->config.name, pools = target.pools(), result] {
        const auto app = policy::find_app(host, name);
        const bool has_effect =
            policy::has_pause_taken_effect(*host, pools) && (!app || policy::have_pauses_taken_effect(*app));
        return has_effect ? std::optional(result) : std::nullopt;
    });
}

/// Gives the pause that is then in force, since one with an end does not shorten one without.
policy::Pause add_pause(const Target& target, const policy::Pause& asked, PauseFile& pauses) {
    const policy::App& app = *target.app;
    const auto is_paused = [&](const PoolId& id) {
        return policy::is_paused_without_end(pauses.save().pools, id);
    };
    const auto pools = target.pools();
    if (asked.target.is_whole_pools() && (asked.until == 0 || std::ranges::all_of(pools, is_paused))) {
        pauses.end(app, asked.target);
        pauses.set(app, target.pool, true);
        return {asked.target};
    }
    const auto in_force = [&] {
        return std::ranges::find(app.holds.pauses, asked.target, &policy::Pause::target);
    };
    if (app.holds.pauses.size() >= policy::pause_limit && in_force() == app.holds.pauses.end())
        throw CommandError(control::failed, fmt::format("{} has {} pauses already; cover several with `*`",
                                                        app.config.name, policy::pause_limit));
    pauses.add(app, asked);
    return *in_force();
}

Dispatcher::Progress pause(const Call& call, HostRef host, telemetry::EventLog& events, PauseFile& pauses) {
    const Target target = find_target(host, call);
    const auto what = hold_target_of(call, target, true);
    if (!what.queue.empty())
        require_served(target, what.queue);
    const Seconds length = duration_in(call.request, "for");
    const Seconds unix_time = os::unix_time();
    const auto added = add_pause(target, {what, unix_time, length > 0 ? unix_time + length : 0}, pauses);

    const auto text = policy::describe(added, unix_time);
    events.add(Level::info, target.origin(), text,
               what.is_whole_pools() && length == 0 ? Topic::command : Topic::hold);
    std::vector lines{fmt::format("{}: {}; running jobs finish, and no new one starts", target.name(), text)};
    if (length > 0 && added.until == 0)
        lines.emplace_back("it was paused without an end, and stays so until it is resumed");
    if (!what.job_class.empty())
        std::ranges::copy(remarks_on_class(target, what.job_class), std::back_inserter(lines));
    return finish_pausing(host, target, pauses, {true, join(lines, "\n")});
}

bool stays_paused_by_fleet(const Target& target, const policy::HoldTarget& what) {
    if (!what.is_whole_pools())
        return policy::is_paused({.fleet_pauses = target.app->holds.fleet_pauses}, what) ||
               std::ranges::any_of(target.app->holds.fleet_pauses,
                                   [&](const auto& pause) { return policy::is_ended_by(what, pause); });
    return std::ranges::any_of(target.app->pools, [&](const auto& entry) {
        return entry.second.fleet.paused && (!target.pool || target.pool == &entry.second);
    });
}

Dispatcher::Progress resume(const Call& call, HostRef host, telemetry::EventLog& events, PauseFile& pauses) {
    const Target target = find_target(host, call);
    const auto what = hold_target_of(call, target, false);
    int ended = pauses.end(*target.app, what);
    std::string text = "resumed";
    if (what.is_whole_pools()) {
        pauses.set(*target.app, target.pool, false);
        events.add(Level::info, target.origin(), text, Topic::command);
    } else {
        text = policy::describe(what) + " is resumed";
        if (ended > 0)
            events.add(Level::info, target.origin(), text, Topic::hold);
        if (!what.job_class.empty())
            ended += policy::close_breakers(host, target.app, what.job_class);
    }

    policy::Result result{true, target.name() + ": " + text};
    if (stays_paused_by_fleet(target, what))
        result = {false,
                  result.text + " on this host, but the fleet's pause stays; run this again with --fleet"};
    else if (ended == 0 && !what.is_whole_pools())
        result.text = fmt::format("{}: {} had no pause of its own", target.name(), policy::describe(what));
    result.text += policy::describe_remaining(target.app->holds.pauses, "", os::unix_time());
    for (const policy::Hold& hold : policy::list_holds(*target.app, os::now(), os::unix_time())) {
        if (hold.reason != policy::HoldReason::pause && !what.job_class.empty() &&
            (policy::covers(hold.target, what) || policy::covers(what, hold.target)))
            result.text += fmt::format("\nstill: {} is held by {}: {}", policy::describe(hold.target),
                                       policy::name_of(hold.reason), hold.detail);
    }
    return finish_pausing(host, target, pauses, result);
}

} // namespace

policy::HoldTarget hold_target_of(const Call& call, const Target& target, bool to_pause) {
    const control::Request& request = call.request;
    refuse_mistyped_options(request, {"class", "queue", "for"});
    policy::HoldTarget what{.pool = target.origin().pool};
    if (request.options.contains("queue"))
        what.queue = queue_named_by(request);
    if (!request.options.contains("class"))
        return what;

    what.job_class = config::class_pattern(request.option("class"));
    if (const auto error = config::class_pattern_error(what.job_class); !error.empty())
        throw CommandError(control::bad_usage, error);
    if (!to_pause)
        return what;
    refuse_mistyped_class(*target.app, what.job_class);
    if (pools_without_class_holds(target).size() == target.pools().size())
        throw CommandError(control::failed,
                           target.name() + " cannot hold one class, because its driver cannot put a job back "
                                           "without counting an attempt; pause the queue with --queue");
    return what;
}

void add_pause_commands(Dispatcher& dispatcher, HostRef host, telemetry::EventLog& events,
                        PauseFile& pauses) {
    dispatcher.answer_when_done(
        "pause", [host, &events, &pauses](const Call& call) { return pause(call, host, events, pauses); });

    dispatcher.answer_when_done(
        "resume", [host, &events, &pauses](const Call& call) { return resume(call, host, events, pauses); });
}

} // namespace drover::master
