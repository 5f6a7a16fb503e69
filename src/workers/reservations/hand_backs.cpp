#include "workers/reservations/hand_backs.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "bridge/command.hpp"
#include "bridge/protocol/orders.hpp"
#include "bridge/protocol/record.hpp"
#include "os/clock.hpp"
#include "policy/configure.hpp"

namespace drover::workers {
namespace {

constexpr Seconds release_timeout = 30;
/// Each boots the app, and workers often die together because memory is short.
constexpr int releases_at_once = 4;

/// Empty if the locks are released.
std::string unlocking_failure(const std::string& answer, const std::string& failure) {
    if (answer.empty())
        return failure.empty() ? "the app did not answer" : failure;
    return failure.empty() ? "" : answer;
}

} // namespace

HandBacks::HandBacks(const policy::Host& host, telemetry::EventLog& events, os::Ticker& ticker,
                     os::Reaper& reaper, std::string bridge_script)
    : host_(host), events_(events), ticker_(ticker), reaper_(reaper),
      bridge_script_(std::move(bridge_script)) {}

void HandBacks::add(WorkerProcess& worker, policy::Reason reason, const std::string& cause) {
    const config::Pool& pool = worker.ref.pool->config;
    const policy::Job& job = worker.state().job;
    const auto& reservation = worker.reservation;
    const auto record = bridge::read_record(worker.record, reservation);
    const auto& attempt = record && record->attempt ? *record->attempt : worker.attempt;
    Pending pending{.origin = worker.ref.origin(),
                    .job = describe(job),
                    .broker = worker.broker,
                    .key = worker.queue_key(),
                    .record = std::move(worker.record),
                    .reservation = reservation,
                    .attempt = {.started = job.started,
                                .retry_after = reservation.retry_after,
                                .backoff = reservation.backoff,
                                .retry_until = reservation.retry_until,
                                .is_last_try = reservation.is_last_try,
                                .holds_something = attempt.holds_something},
                    .mode = pool.hand_back,
                    .crash = policy::counts_as_crash(reason) ? bridge::crash_cause(reason, cause) : ""};
    if (!attempt.locks.empty() && policy::releases_locks(pending.mode))
        pending.locks_to_release = bridge::StoreRequest::Plan{
            .app = pending.origin.app,
            .launch = policy::launch_like(host_, worker.ref, worker.release, worker.user),
            .artisan_options = bridge::environment_option(pool),
            .request = {{"command", "locks-release"}, {"locks", attempt.locks}},
            .time_limit = release_timeout,
            .answer_limit = 300};
    pending_.push_back(std::move(pending));
}

void HandBacks::review(Seconds now) {
    int with_locks = 0;
    for (auto next = pending_.begin(); next != pending_.end();) {
        const auto entry = next++;
        Pending& pending = *entry;
        if (pending.locks_to_release) {
            ++with_locks;
            if (with_locks <= releases_at_once && !pending.releasing)
                release_locks(pending, *pending.locks_to_release);
        } else if (send_or_give_up(pending, now)) {
            pending_.erase(entry);
        }
    }
}

void HandBacks::release_locks(Pending& pending, const bridge::StoreRequest::Plan& plan) {
    const auto on_end = [this, &pending](const std::string& answer, const std::string& failure) {
        unlocking_ended(pending, unlocking_failure(answer, failure));
    };
    try {
        pending.releasing = std::make_unique<bridge::StoreRequest>(reaper_, bridge_script_, plan, on_end);
    } catch (const std::system_error& error) {
        unlocking_ended(pending, std::string("cannot ") + error.what());
    }
}

void HandBacks::unlocking_ended(Pending& pending, const std::string& failure) {
    if (failure.empty()) {
        events_.add(Level::info, pending.origin, "released the locks of " + pending.job);
    } else {
        pending.attempt.holds_something = true;
        events_.add(Level::warning, pending.origin,
                    fmt::format("cannot release the locks of {}: {}", pending.job, failure));
    }
    pending.locks_to_release.reset();
    pending.releasing.reset();
    ticker_.tick_now();
}

bool HandBacks::send_or_give_up(Pending& pending, Seconds now) {
    if (!pending.broker || pending.broker->down_for(now) >= policy::longest_hand_back)
        return true;
    if (!pending.broker->client().can_hand_back(pending.reservation.length)) {
        ticker_.tick_within(0.1);
        return false;
    }
    send(pending, now);
    return true;
}

void HandBacks::send(Pending& pending, Seconds now) {
    auto ticket = bridge::read_ticket(pending.record, pending.reservation);
    const auto delay = policy::hand_back_delay(pending.attempt, pending.mode, now, os::unix_time());
    if (ticket.empty() || !delay) {
        if (pending.reservation.length > 0)
            events_.add(Level::warning, pending.origin,
                        pending.job + " cannot be handed back now, and returns after retry_after");
        return;
    }
    auto text = "handed back " + pending.job;
    if (*delay > 0)
        text += ", due in " + format_duration(*delay);
    if (*delay > 0 && pending.attempt.holds_something)
        text += ", since it may hold a lock or a rate limit's slot";
    const auto on_returned = [&events = events_, origin = pending.origin, text] {
        events.add(Level::info, origin, text);
    };
    pending.broker->client().hand_back({pending.key, std::move(ticket), *delay, pending.crash, on_returned});
}

bool HandBacks::is_pending(Seconds now, Seconds patience) const {
    return std::ranges::any_of(pending_, [&](const Pending& pending) {
        return !pending.broker || pending.broker->down_for(now) < patience;
    });
}

} // namespace drover::workers
