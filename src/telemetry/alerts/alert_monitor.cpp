#include "telemetry/alerts/alert_monitor.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "os/clock.hpp"

namespace drover::telemetry {
namespace {

/// A little under the tick of a quiet master, so that each of those ticks makes one.
constexpr Seconds between_reviews = 0.9;

} // namespace

AlertMonitor::AlertMonitor(const policy::Host& host, const policy::Programs& programs,
                           const policy::Schedules& schedules, const Statistics& statistics,
                           OutageOf outage_of, EventLog& events, os::Reaper& reaper)
    : host_(host), programs_(programs), schedules_(schedules), statistics_(statistics),
      outage_of_(std::move(outage_of)), events_(events), reaper_(reaper) {}

bool AlertMonitor::configure(const config::Alerts& settings) {
    const bool changed = state_.settings != settings;
    state_.settings = settings;
    return changed;
}

void AlertMonitor::review(Seconds now) {
    if (now - reviewed_at_ < between_reviews || host_.stopping)
        return;
    reviewed_at_ = now;
    const policy::AlertSources sources{.host = host_,
                                       .programs = programs_,
                                       .schedules = schedules_,
                                       .outcomes =
                                           [&](const policy::App& app, policy::Period period) {
                                               return statistics_.recent_outcomes(app.config.name, period,
                                                                                  now);
                                           },
                                       .min_failures = state_.settings.min_failures,
                                       .outage = outage_of_,
                                       .unix_time = os::unix_time()};
    for (const auto& notice : policy::review_alerts(state_.firing, sources, now))
        announce(notice);
    std::erase_if(senders_, [](const auto& entry) { return entry.second.is_idle(); });
}

void AlertMonitor::announce(const policy::Notice& notice) {
    const auto& alert = notice.alert;
    const auto title = fmt::format("alert {} for {}", name_of(alert.kind), alert.subject);
    if (notice.firing)
        events_.add(Level::warning, {alert.app}, title + ": " + alert.text, Topic::alert);
    else
        events_.add(Level::info, {alert.app}, title + " is resolved", Topic::alert);
    const config::Alerts& top = state_.settings;
    send(notice, {.webhook = top.webhook});
    send(notice, {.command = top.command});
    const auto app = host_.apps.find(alert.app);
    if (app == host_.apps.end())
        return;
    const config::Alerts& own = app->second.config.alerts;
    if (own.webhook != top.webhook)
        send(notice, {.app = alert.app, .webhook = own.webhook});
    send(notice, {.app = alert.app, .command = own.command});
}

void AlertMonitor::send(const policy::Notice& notice, const AlertReceiver& receiver) {
    if (receiver.webhook.empty() && receiver.command.empty())
        return;
    const auto sender = senders_.try_emplace(receiver, receiver, host_, events_, reaper_).first;
    sender->second.send(notice);
}

bool AlertMonitor::is_sending() const {
    return std::ranges::any_of(senders_, [](const auto& entry) { return !entry.second.is_idle(); });
}

} // namespace drover::telemetry
