#include "policy/alerts.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "policy/deploy/rollback.hpp"
#include "policy/schedule/concerns.hpp"
#include "policy/workers/exits.hpp"

namespace drover::policy {
namespace {

/// An alert resolves once its cause has been gone for this long, so that a figure near its limit does not
/// flap.
constexpr Seconds calm = 10;
constexpr Seconds outage_patience = 10;
constexpr Seconds kill_is_news = 300;
constexpr int default_min_failures = 5;
constexpr int loop_length = 3;
constexpr std::size_t alert_limit = 500;

/// The entry of the file that a queue falls under.
const config::Queue* entry_of(const Pool& pool, const std::string& queue, const Lane& lane) {
    if (!lane.found && pool.config.balance != config::Balance::priority)
        return &lane.config;
    const auto entry = std::ranges::find_if(pool.config.queues, [&](const config::Queue& each) {
        return each.is_pattern() == lane.found && matches(each.name, queue);
    });
    return entry == pool.config.queues.end() ? &lane.config : &*entry;
}

class Review {
public:
    Review(Alerts& alerts, const AlertSources& sources, Seconds now)
        : alerts_(alerts), from_(sources), now_(now) {}

    std::vector<Notice> run() {
        for (const auto& [name, app] : from_.host.apps) {
            if (app.removed)
                continue;
            if (app.refused.generation != 0)
                raise(AlertKind::deploy_refused, name, name,
                      app.refused.directory + " is refused: " + app.refused.error);
            if (app.current.is_rollback())
                raise(AlertKind::rolled_back, name, name, describe_rollback(app.current));
            check_breakers(app);
            check_failures(app);
            check_schedule(app);
            for (const auto& [pool_name, pool] : app.pools)
                check_pool(app, pool, fmt::format("{}/{}", name, pool_name));
        }
        for (const auto& [name, program] : from_.programs)
            check_program(name, program);
        std::erase_if(alerts_, [&](const auto& entry) {
            const bool is_over = now_ - entry.second.last_true >= calm;
            if (is_over)
                notices_.push_back({entry.second, false});
            return is_over;
        });
        return std::move(notices_);
    }

private:
    Alert* raise(AlertKind kind, const std::string& app, const std::string& subject,
                 const std::string& text) {
        if (alerts_.size() >= alert_limit && !alerts_.contains({kind, subject}))
            return nullptr;
        const auto [entry, is_new] =
            alerts_.try_emplace({kind, subject}, Alert{kind, app, subject, "", now_});
        entry->second.text = text.substr(0, 1000);
        entry->second.last_true = now_;
        if (is_new)
            notices_.push_back({entry->second, true});
        return &entry->second;
    }

    void check_breakers(const App& app) {
        const auto& name = app.config.name;
        for (const auto& [job_class, breaker] : app.holds.breakers) {
            if (breaker.state == BreakerState::closed)
                continue;
            raise(AlertKind::breaker_open, name, fmt::format("{}/{}", name, job_class),
                  fmt::format("the breaker holds {}, whose jobs fail: {}", job_class, breaker.error));
        }
    }

    void check_pool(const App& app, const Pool& pool, const std::string& subject) {
        const auto& name = app.config.name;
        if ((pool.boot_failures >= loop_length && !pool.is_paused()) ||
            (pool.crashes >= loop_length && now_ - pool.failed_at < crashes_are_forgotten))
            raise(AlertKind::crash_loop, name, subject,
                  (pool.boot_failures > 0 ? "workers cannot boot: " : "workers keep dying: ") + pool.failure);
        if (now_ - pool.killed_at < kill_is_news)
            raise(AlertKind::job_killed, name, subject, pool.last_kill);
        const auto outage = pool.depth == Depth::unknown ? from_.outage({name, pool.config.name}) : Outage();
        if (outage.length >= outage_patience)
            raise(AlertKind::broker_unreachable, name, name, outage.why);
        if (pool.depth == Depth::known) {
            for (const auto& [queue, state] : pool.queues) {
                if (state.waiting > 0)
                    check_queue(name, pool, subject, queue, state);
            }
            return;
        }
        // Without a reading, nothing shows that the jobs are gone.
        for (auto& [key, alert] : alerts_) {
            const bool is_about_depth =
                alert.kind == AlertKind::max_wait || alert.kind == AlertKind::max_backlog;
            if (is_about_depth && alert.subject.starts_with(subject + "/"))
                alert.last_true = now_;
        }
    }

    void check_queue(const std::string& app, const Pool& pool, const std::string& pool_subject,
                     const std::string& queue, const QueueState& state) {
        // A pattern's queues share one alert, or an outage would send one for each tenant.
        const config::Queue& entry = *entry_of(pool, queue, pool.lane_of(state));
        const auto subject = pool_subject + "/" + (entry.is_pattern() ? entry.name : queue);
        const char* held = state.allowance < state.waiting ? "; it is paused, or held to its rate" : "";
        if (pool.is_paused() || pool.holds_back(state))
            held = "; it is paused, or in maintenance mode";
        const Seconds max_wait = entry.max_wait > 0 ? entry.max_wait : pool.config.max_wait;
        if (const Seconds wait = state.oldest_wait(now_, from_.unix_time); max_wait > 0 && wait > max_wait)
            raise(AlertKind::max_wait, app, subject,
                  fmt::format("the oldest job in {} has waited {}{}, above the max_wait of {}{}", queue,
                              format_duration(wait), state.oldest > 0 ? "" : " (estimated)",
                              format_duration(max_wait), held));
        const int max_backlog = entry.max_backlog > 0 ? entry.max_backlog : pool.config.max_backlog;
        if (max_backlog > 0 && state.waiting > max_backlog)
            raise(AlertKind::max_backlog, app, subject,
                  fmt::format("{} jobs wait in {}, above the max_backlog of {}{}", state.waiting, queue,
                              max_backlog, held));
    }

    [[nodiscard]] int min_failures_of(const App& app) const {
        if (app.config.alerts.min_failures >= 0)
            return app.config.alerts.min_failures;
        return from_.min_failures >= 0 ? from_.min_failures : default_min_failures;
    }

    void check_failures(const App& app) {
        const auto& name = app.config.name;
        const int least = min_failures_of(app);
        const OutcomeCounts lately = from_.outcomes(app, Period::last_five_minutes);
        const auto failed = lately[JobOutcome::failed];
        if (least == 0 || failed < least)
            return;
        const OutcomeCounts hour = from_.outcomes(app, Period::last_hour);
        // While the alert fires, the usual share of failures stays what it was when it began, so that lasting
        // failures do not become the norm. Just after a start there is no usual share yet.
        const auto firing = alerts_.find({AlertKind::failures, name});
        const double earlier = hour.total() - lately.total();
        const bool is_fixed = firing != alerts_.end() && firing->second.usual_share >= 0;
        const double usual =
            is_fixed ? firing->second.usual_share
                     : static_cast<double>(hour[JobOutcome::failed] - failed) / std::max(1.0, earlier);
        if (static_cast<double>(failed) / lately.total() <= std::min(2 * usual, 0.5))
            return;
        const bool has_usual_share = is_fixed || (firing == alerts_.end() && earlier > 0);
        auto text = fmt::format("{} of {:.0f} jobs failed in 5 minutes", failed, lately.total());
        if (has_usual_share)
            text += fmt::format(", against {:.1f}% in the hour before", 100 * usual);
        Alert* alert = raise(AlertKind::failures, name, name, text);
        if (alert)
            alert->usual_share = has_usual_share ? usual : -1;
    }

    void check_schedule(const App& app) {
        const auto& name = app.config.name;
        const auto schedule = from_.schedules.find(name);
        if (schedule == from_.schedules.end() || !app.config.schedule.enabled)
            return;
        for (const auto& [kind, task, text] : concerns_of(schedule->second, now_))
            raise(kind, name, Origin{name, task}.subject(), text);
    }

    void check_program(const std::string& name, const Program& program) {
        for (const auto& [number, instance] : program.instances) {
            const bool has_recovered = instance.running && now_ - instance.since > calm;
            if (program.wanted && !instance.finished && instance.failures >= loop_length && !has_recovered)
                raise(AlertKind::crash_loop, program.app, name,
                      "the program keeps stopping: " + instance.last_exit);
        }
    }

    Alerts& alerts_;
    const AlertSources& from_;
    Seconds now_;
    std::vector<Notice> notices_;
};

} // namespace

const char* name_of(AlertKind kind) {
    switch (kind) {
    case AlertKind::breaker_open:
        return "breaker_open";
    case AlertKind::broker_unreachable:
        return "broker_unreachable";
    case AlertKind::crash_loop:
        return "crash_loop";
    case AlertKind::deploy_refused:
        return "deploy_refused";
    case AlertKind::failures:
        return "failures";
    case AlertKind::job_killed:
        return "job_killed";
    case AlertKind::max_backlog:
        return "max_backlog";
    case AlertKind::max_wait:
        return "max_wait";
    case AlertKind::rolled_back:
        return "rolled_back";
    case AlertKind::task_failed:
        return "task_failed";
    case AlertKind::task_missed:
        return "task_missed";
    case AlertKind::task_skipped:
        return "task_skipped";
    }
    return "";
}

std::vector<Notice> review_alerts(Alerts& alerts, const AlertSources& sources, Seconds now) {
    return Review(alerts, sources, now).run();
}

} // namespace drover::policy
