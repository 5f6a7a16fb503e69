#include "telemetry/alerts/alert_monitor.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "os/clock.hpp"

namespace drover::master {
namespace {

/// Steps in one direction that follow this closely are one entry of the timeline.
constexpr Seconds one_scaling = 3;

} // namespace

void Monitor::review(Seconds now) {
    policy::each_pool(context_.host,
                      [&](const policy::App& app, policy::Pool& pool) { note_scaling(app, pool); });
    if (now - sampled_at_ < 0.9)
        return;
    sampled_at_ = now;
    policy::each_pool(context_.host, [&](const auto& app, const auto& pool) { sample(app, pool, now); });
    if (now - tidied_at_ > 600) {
        tidied_at_ = now;
        context_.figures.forget_old(now);
    }
    if (context_.host.stopping)
        return;
    const auto outage = [&](const policy::App& app, const policy::Pool& pool) {
        const PoolName name{app.config.name, pool.config.name};
        const Link* link = pool.depth == policy::Depth::unknown ? brokers_.link_of(name) : nullptr;
        return link ? std::pair(link->down_for(now), link->problem(name)) : std::pair(0.0, std::string());
    };
    for (const auto& notice : policy::review_alerts(
             alerts,
             {context_.host, programs_, context_.figures, settings.min_failures, outage, os::unix_time()},
             now))
        announce(notice);
    std::erase_if(senders_, [](const auto& entry) { return entry.second.is_idle(); });
}

void Monitor::note_scaling(const policy::App& app, policy::Pool& pool) {
    auto& last = pool.last_scaling;
    if (pool.size == last.to)
        return;
    auto& timeline = context_.figures.timeline;
    const Seconds now = os::unix_time();
    const bool goes_on = now - last.at < one_scaling && (pool.size > last.to) == (last.to > last.from);
    if (goes_on)
        std::erase_if(timeline, [&](const auto& event) {
            return event.at == last.at && event.app == app.config.name && event.pool == pool.config.name;
        });
    last = {goes_on ? last.from : last.to, pool.size, now};
    context_.figures.note({Level::info, app.config.name, pool.config.name, 0,
                           fmt::format("from {} to {}: {}", last.from, count_of(last.to, "worker"),
                                       policy::reason_for_size(context_.host, pool, last.to > last.from)),
                           telemetry::Topic::scale, now});
}

void Monitor::sample(const policy::App& app, const policy::Pool& pool, Seconds now) {
    auto& figures = context_.figures;
    figures.sample({app.config.name, pool.config.name, ""}, {.workers = std::ssize(pool.workers)}, now);
    const auto running = pool.running_by_queue();
    std::size_t expected = 0;
    for (const auto& [name, queue] : pool.queues) {
        const auto& lane = pool.lanes[static_cast<std::size_t>(queue.lane)];
        if (!lane.found && !lane.config.is_pattern() && pool.depth != policy::Depth::pending &&
            ++expected < telemetry::Figures::name_limit)
            figures.expect(app.config.name, name, now);
        if (const auto busy = running.find(name); queue.waiting > 0 || busy != running.end())
            figures.sample({app.config.name, pool.config.name, name},
                           {queue.waiting, busy == running.end() ? 0 : busy->second}, now);
    }
}

void Monitor::announce(const policy::Notice& notice) {
    const auto& alert = notice.alert;
    context_.note({notice.firing ? Level::warning : Level::info, alert.app, "", 0,
                   notice.firing ? fmt::format("alert {} for {}: {}", alert.kind, alert.subject, alert.text)
                                 : fmt::format("alert {} for {} is resolved", alert.kind, alert.subject),
                   telemetry::Topic::alert});
    const auto send = [&](const std::string& app, const std::string& webhook,
                          const std::vector<std::string>& command) {
        if (!webhook.empty() || !command.empty())
            senders_.try_emplace({app, webhook, command}, context_, app, webhook, command)
                .first->second.send(notice);
    };
    send("", settings.webhook, {});
    send("", "", settings.command);
    if (const auto app = context_.host.apps.find(alert.app); app != context_.host.apps.end()) {
        const auto& own = app->second.config.alerts;
        send(alert.app, own.webhook == settings.webhook ? "" : own.webhook, {});
        send(alert.app, "", own.command);
    }
}

bool Monitor::is_sending() const {
    return std::ranges::any_of(senders_, [](const auto& entry) { return !entry.second.is_idle(); });
}

} // namespace drover::master
