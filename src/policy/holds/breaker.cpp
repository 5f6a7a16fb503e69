#include "policy/holds/breaker.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "policy/edit.hpp"
#include "policy/holds/allowance.hpp"

namespace drover::policy {
namespace {

constexpr Seconds step_length = 1;
constexpr int first_step = 2;
constexpr int last_step = 256;
/// A recovery has to outlast the odd bad job, but must not feed a service that has gone down again.
constexpr int failures_that_end_recovery = 3;
/// With no job to try for this long, nothing says that the cause is still there.
constexpr Seconds quiet_before_closing = 600;
constexpr std::size_t breaker_limit = 500;

/// Jobs of the class that have a permit and have not started.
int permits_for(const App& app, const std::string& job_class) {
    return count_workers(app, [&](const Worker& worker) {
        return worker.permit && worker.permit->group && worker.permit->job_class == job_class;
    });
}

/// Whether the breaker has let this job through since it last changed.
bool was_let_through(const Breaker& breaker, const Job& job) {
    return job.was_held && job.started >= breaker.changed_at;
}

int running_let_through(const App& app, const std::string& job_class, const Breaker& breaker) {
    return count_workers(app, [&](const Worker& worker) {
        return worker.phase == Phase::busy && worker.job.name == job_class &&
               was_let_through(breaker, worker.job);
    });
}

void wait_for_retry(Breaker& breaker, Seconds wait, Seconds now) {
    breaker.state = BreakerState::open;
    breaker.wait = wait;
    breaker.retry_at = now + wait;
    breaker.changed_at = now;
    breaker.failed_jobs.clear();
}

void begin_step(Breaker& breaker, int jobs, Seconds now) {
    breaker.state = BreakerState::recovering;
    breaker.step = jobs;
    breaker.started = 0;
    breaker.passed = 0;
    breaker.changed_at = now;
}

/// Makes room by forgetting the oldest run of failures. False if all are open.
bool has_room_for_breaker(Holds& holds) {
    if (holds.breakers.size() < breaker_limit)
        return true;
    const auto oldest = std::ranges::min_element(holds.breakers, {}, [](const auto& entry) {
        return std::pair(entry.second.state != BreakerState::closed, entry.second.changed_at);
    });
    if (oldest->second.state != BreakerState::closed)
        return false;
    holds.breakers.erase(oldest);
    return true;
}

void count_breaker_failure(Host& host, App& app, const Job& job, const AttemptEnd& end) {
    const auto settings = breaker_settings(app.config, job.name);
    const auto known = app.holds.breakers.find(job.name);
    const bool is_closed = known == app.holds.breakers.end() || known->second.state == BreakerState::closed;
    if (!settings.enabled || (is_closed && end.is_repeated_failure))
        return;
    if (known == app.holds.breakers.end() && !has_room_for_breaker(app.holds))
        return;
    Breaker& breaker = app.holds.breakers[job.name];
    const Seconds longer_wait = std::clamp(2 * breaker.wait, settings.retry, settings.max_retry);
    breaker.error = end.error;
    if (breaker.state == BreakerState::open) {
        if (was_let_through(breaker, job))
            wait_for_retry(breaker, longer_wait, end.at);
        return;
    }

    breaker.failed_jobs.insert(job.id);
    const int failures = static_cast<int>(breaker.failed_jobs.size());
    if (is_closed) {
        breaker.changed_at = end.at;
        breaker.opened_at = end.at;
    }
    const bool ends_recovery =
        !is_closed && !end.is_repeated_failure && failures >= failures_that_end_recovery;
    if (failures < settings.failures && !ends_recovery)
        return;
    wait_for_retry(breaker, longer_wait, end.at);
    host.note(Level::warning, app, nullptr, 0,
              fmt::format("the breaker holds {}{}, after {} failed in a row: {}", job.name,
                          is_closed ? "" : " again", count_of(failures, "job"), end.error),
              Topic::hold);
}

/// Returns whether the class is fully back.
bool advance_recovery(const App& app, const std::string& job_class, Breaker& breaker, Seconds now) {
    if (now - breaker.changed_at < step_length)
        return false;
    const int running = running_let_through(app, job_class, breaker);
    if (breaker.started < breaker.step)
        return breaker.failed_jobs.empty() && running == 0 &&
               jobs_set_aside(app, {.job_class = job_class}) == 0;

    const bool has_gone_well = 2 * breaker.passed >= breaker.step;
    if (has_gone_well && breaker.step >= last_step)
        return true;
    if (has_gone_well || running == 0)
        begin_step(breaker, has_gone_well ? 2 * breaker.step : breaker.step, now);
    return false;
}

/// Empty if it stays as it is.
std::string reason_to_close(const App& app, const std::string& job_class, Breaker& breaker, Seconds now) {
    if (!breaker_settings(app.config, job_class).enabled)
        return "it is switched off";
    if (breaker.state == BreakerState::recovering && advance_recovery(app, job_class, breaker, now))
        return "its jobs pass again";
    const bool is_quiet = now - std::max(breaker.changed_at, breaker.retry_at) > quiet_before_closing &&
                          running_let_through(app, job_class, breaker) == 0 &&
                          jobs_set_aside(app, {.job_class = job_class}) == 0;
    return is_quiet ? "no job of this class has arrived for " + format_duration(quiet_before_closing) : "";
}

void note_closing(Host& host, const App& app, const std::string& job_class, const std::string& why) {
    host.note(Level::info, app, nullptr, 0, fmt::format("the breaker of {} is closed: {}", job_class, why),
              Topic::hold);
}

} // namespace

config::Breaker breaker_settings(const config::App& app, const std::string& job_class) {
    config::Breaker settings = app.breaker;
    long best = -1;
    for (const auto& rule : app.jobs) {
        const long stars = std::ranges::count(rule.pattern, '*');
        const long exactness = 2 * (std::ssize(rule.pattern) - stars) + (stars == 0 ? 1 : 0);
        if (rule.breaker && exactness > best && matches(rule.pattern, job_class)) {
            settings = *rule.breaker;
            best = exactness;
        }
    }
    return settings;
}

bool has_any_breaker(const config::App& app) {
    return app.breaker.enabled || std::ranges::any_of(app.jobs, [](const auto& rule) {
               return rule.breaker && rule.breaker->enabled;
           });
}

bool is_breaker_open(const App& app, const std::string& job_class) {
    const auto found = app.holds.breakers.find(job_class);
    return found != app.holds.breakers.end() && found->second.state == BreakerState::open;
}

std::int64_t breaker_allowance(const App& app, const std::string& job_class, Seconds now) {
    const auto found = app.holds.breakers.find(job_class);
    if (found == app.holds.breakers.end() || found->second.state == BreakerState::closed)
        return unlimited;
    const Breaker& breaker = found->second;
    const int permits = permits_for(app, job_class);
    if (breaker.state == BreakerState::recovering)
        return std::max(0, breaker.step - breaker.started - permits);
    return now >= breaker.retry_at && permits + running_let_through(app, job_class, breaker) == 0 ? 1 : 0;
}

void breaker_job_started(App& app, const Job& job) {
    if (const auto found = app.holds.breakers.find(job.name); found != app.holds.breakers.end())
        ++found->second.started;
}

void breaker_job_ended(Host& host, App& app, const Job& job, const AttemptEnd& end) {
    if (end.ending == Ending::failed)
        return count_breaker_failure(host, app, job, end);
    const auto found = app.holds.breakers.find(job.name);
    if (found == app.holds.breakers.end() || end.ending == Ending::not_run)
        return;

    Breaker& breaker = found->second;
    const bool is_trial = breaker.state == BreakerState::open && was_let_through(breaker, job);
    if (end.ending == Ending::postponed) {
        if (is_trial)
            wait_for_retry(breaker, breaker.wait, end.at);
    } else if (breaker.state == BreakerState::closed) {
        app.holds.breakers.erase(found);
    } else if (breaker.state == BreakerState::recovering) {
        ++breaker.passed;
        breaker.failed_jobs.clear();
    } else if (is_trial) {
        begin_step(breaker, first_step, end.at);
        host.note(
            Level::info, app, nullptr, 0,
            fmt::format("a job of {} has passed, so the breaker lets the class back in steps", job.name),
            Topic::hold);
    }
}

void review_breakers(Host& host, App& app, Seconds now) {
    auto& breakers = app.holds.breakers;
    for (auto next = breakers.begin(); next != breakers.end();) {
        const auto entry = next++;
        // A class that fails at each of its rare runs must still add up to an opening.
        if (entry->second.state == BreakerState::closed)
            continue;
        if (const auto why = reason_to_close(app, entry->first, entry->second, now); !why.empty()) {
            note_closing(host, app, entry->first, why);
            breakers.erase(entry);
        }
    }
}

int close_breakers(Ref<Host> host, Ref<App> app, const std::string& pattern) {
    int closed = 0;
    std::erase_if(edit(app).holds.breakers, [&](const auto& entry) {
        const bool is_meant = matches(pattern, entry.first);
        if (is_meant && entry.second.state != BreakerState::closed) {
            note_closing(edit(host), *app, entry.first, "`drover resume`");
            ++closed;
        }
        return is_meant;
    });
    return closed;
}

void retry_breakers(App& app, Seconds now) {
    for (auto& [job_class, breaker] : app.holds.breakers) {
        if (breaker.state == BreakerState::open)
            wait_for_retry(breaker, 0, now);
    }
}

std::optional<Seconds> next_breaker_change(const Breaker& breaker, Seconds now) {
    const Seconds at =
        breaker.state == BreakerState::open ? breaker.retry_at : breaker.changed_at + step_length;
    return breaker.state != BreakerState::closed && at > now ? std::optional(at) : std::nullopt;
}

} // namespace drover::policy
