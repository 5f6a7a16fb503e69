#include "workers/reservations/cancellations.hpp"

#include <fmt/core.h>

#include "base/backoff.hpp"
#include "bridge/command.hpp"
#include "bridge/protocol/record.hpp"
#include "os/clock.hpp"
#include "policy/configure.hpp"

namespace drover::workers {
namespace {

/// It covers the job's failed().
constexpr Seconds cancellation_timeout = 60;
constexpr int cancellation_tries = 20;
constexpr Seconds between_cancellation_reviews = 0.2;
/// A caller waits this long for the job's failed(), which may in turn wait for a lock of the killed attempt.
constexpr Seconds patience_with_failed = 5;

/// The bridge reports `is_removed` before it calls any of the app's code for the job.
Json report_in(const std::string& answer) {
    const Json report = parse_shallow(answer, 1);
    return report.is_object() && report.value("is_removed", Json()) == true ? report : Json();
}

std::string describe_cancellation(const std::string& job, const Json& report) {
    if (report.value("had_left", Json()) == true)
        return "killed " + job +
               ", and recorded it as failed\nit had already left its queue, so its failed() was not "
               "called; it may have done all its work, or another worker may have it now";
    auto text = "cancelled " + job + "; it is recorded as failed, and will not run again";
    if (const Json error = report.value("error", Json()); error.is_string())
        return text + "\nits failed() did not go through: " + error.get<std::string>();
    return report.contains("unfinished") ? text + "\nits failed() has not finished" : text;
}

} // namespace

Cancellations::Cancellations(const policy::Host& host, telemetry::EventLog& events, os::Ticker& ticker,
                             os::Reaper& reaper, std::string bridge_script)
    : host_(host), events_(events), ticker_(ticker), reaper_(reaper),
      bridge_script_(std::move(bridge_script)) {}

void Cancellations::Pending::answer_once(const policy::Result& result) {
    if (const auto caller = std::exchange(cancellation.answer, nullptr))
        caller(result);
}

void Cancellations::add(const WorkerProcess& worker, Cancellation cancellation) {
    const policy::Job& job = worker.state().job;
    const auto record = bridge::read_record(worker.record, worker.reservation);
    const auto& attempt = record && record->attempt ? *record->attempt : worker.attempt;
    const Json request{{"command", "running-cancel"},
                       {"connection", worker.connection.name},
                       {"queue", job.queue},
                       {"ids", job.id},
                       {"attempt", std::to_string(job.attempt)},
                       {"ticket", cancellation.ticket},
                       {"body", std::exchange(cancellation.body, {})},
                       {"tags", attempt.tags},
                       {"locks", attempt.locks},
                       {"reason", fmt::format("{} was {}", job.name, cancellation.reason)}};
    const Origin origin = worker.ref.origin();
    pending_.push_back(
        {.origin = origin,
         .job = describe(job),
         .cancellation = std::move(cancellation),
         .plan = {.app = origin.app,
                  .launch = policy::launch_like(host_, worker.ref, worker.release, worker.user),
                  .artisan_options = bridge::environment_option(worker.ref.pool->config),
                  .request = request,
                  .time_limit = cancellation_timeout,
                  .answer_limit = 2000},
         .broker = worker.broker,
         .key = worker.queue_key(),
         .retry_after = worker.reservation.length > 0 ? worker.reservation.retry_after : 0});
}

void Cancellations::review(Seconds now) {
    for (auto next = pending_.begin(); next != pending_.end();) {
        const auto entry = next++;
        renew_if_due(*entry, now);
        ticker_.tick_within(between_cancellation_reviews);
        if (entry->request && now - entry->started > patience_with_failed) {
            if (const Json report = report_in(entry->request->progress()); !report.is_null())
                entry->answer_once({true, describe_cancellation(entry->job, report)});
        }
        if (!entry->request && now >= entry->next_try)
            start(entry);
    }
}

void Cancellations::renew_if_due(Pending& pending, Seconds now) {
    if (pending.retry_after == 0 || now < pending.next_renewal || !pending.broker ||
        !pending.broker->client().can_renew())
        return;
    pending.next_renewal = now + pending.retry_after / 3;
    pending.broker->client().renew(pending.key, pending.cancellation.ticket, pending.retry_after,
                                   [lives = std::weak_ptr(pending.lives)] { return !lives.expired(); });
}

void Cancellations::start(std::list<Pending>::iterator entry) {
    const auto on_end = [this, entry](const std::string& answer, const std::string& failure) {
        request_ended(entry, answer, failure);
    };
    entry->started = os::now();
    try {
        entry->request = std::make_unique<bridge::StoreRequest>(reaper_, bridge_script_, entry->plan, on_end);
    } catch (const std::system_error& error) {
        request_ended(entry, "", std::string("cannot ") + error.what());
    }
}

void Cancellations::request_ended(std::list<Pending>::iterator entry, const std::string& answer,
                                  const std::string& failure) {
    Pending& pending = *entry;
    ticker_.tick_now();
    if (const Json report = report_in(answer); !report.is_null()) {
        if (!failure.empty())
            events_.add(Level::warning, pending.origin,
                        fmt::format("the failed() of {} did not finish: {}", pending.job, failure));
        pending.answer_once({true, describe_cancellation(pending.job, report)});
        pending_.erase(entry);
        return;
    }
    ++pending.failures;
    const bool gives_up = pending.failures >= cancellation_tries || host_.stopping;
    const auto cause = answer.empty() ? "the app " + (failure.empty() ? "did not answer" : failure) : answer;
    const auto text =
        fmt::format("{} is killed, but is still in its queue: {}; {}", pending.job, cause,
                    gives_up ? "it will run again after retry_after" : "the master keeps trying");
    if (gives_up || pending.failures == 1)
        events_.add(Level::error, pending.origin, text);
    pending.answer_once({false, text});
    pending.next_try = os::now() + backoff(pending.failures);
    if (gives_up)
        pending_.erase(entry);
    else
        pending.request.reset();
}

} // namespace drover::workers
