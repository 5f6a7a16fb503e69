#include "workers/reservations/hand_backs.hpp"

#include <algorithm>
#include <cmath>
#include <csignal>

#include <fmt/core.h>

#include "base/json.hpp"
#include "bridge/command.hpp"
#include "os/clock.hpp"
#include "os/files.hpp"

namespace drover::master {
namespace {

constexpr Seconds release_timeout = 30;
/// Each boots the app, and workers often die together because memory is short.
constexpr int releases_at_once = 4;
/// By then `retry_after` has returned the job.
constexpr Seconds longest_outage = 3600;

/// What names the reservation, or nothing.
std::string ticket_of(const os::Fd& file, const bridge::Reservation& reservation) {
    if (!reservation.ticket.empty() || reservation.length == 0)
        return reservation.ticket;
    auto record = read_record(file, reservation);
    return record ? std::move(record->reservation.ticket) : "";
}

/// Laravel decodes the payload as UTF-8, and a cause is cut from arbitrary output.
std::string ascii(std::string text) {
    for (char& c : text)
        c = static_cast<unsigned char>(c) < 128 ? c : '?';
    return text;
}

std::string key_of(const WorkerProcess& worker) {
    return worker.broker.key_prefix + worker.post.worker->job.queue;
}

} // namespace

std::optional<bridge::Record> read_record(const os::Fd& file, const bridge::Reservation& reservation) {
    constexpr std::size_t room_for_messages = 96 << 10;
    if (!file || reservation.length > bridge::ticket_limit)
        return std::nullopt;
    auto record = bridge::parse_record(os::read_file(file.get(), reservation.length + room_for_messages));
    return record && record->reservation.number == reservation.number ? std::move(record) : std::nullopt;
}

void Reservations::watch_clock() {
    const Seconds offset = os::unix_time() - os::now();
    if (std::abs(offset - std::exchange(clock_offset_, offset).value_or(offset)) > 0.5)
        clock_stepped_ = os::now();
}

void Reservations::renew_if_due(WorkerProcess& worker, Seconds now) const {
    const Seconds lease = worker.reservation.lease;
    if (!worker.is_busy() || !worker.link || lease <= 0)
        return;
    // A renewal can be lost with its connection, or with a failover, so each new connection repeats it.
    const int connection = worker.link->connections();
    const bool is_first = worker.renewed_at == long_ago;
    // Laravel rounds its own expiry down to a whole second.
    const Seconds due =
        is_first ? worker.post.worker->job.started + (lease - 1) / 3 : worker.renewed_at + lease / 3;
    const bool clock_stepped = clock_stepped_ > std::max(worker.renewed_at, worker.post.worker->job.started);
    if (now < due && !clock_stepped && (is_first || connection == worker.renewed_in))
        return;
    if (!worker.link->source().can_renew())
        return;
    const auto ticket = ticket_of(worker.record, worker.reservation);
    if (!worker.is_reserved)
        worker.is_reserved = std::make_shared<bool>();
    if (!ticket.empty())
        worker.link->source().renew(key_of(worker), ticket, lease,
                                    [held = std::weak_ptr(worker.is_reserved)] { return !held.expired(); });
    worker.renewed_at = os::now();
    worker.renewed_in = connection;
    if (is_first && worker.reservation.length > bridge::ticket_limit)
        context_.note(Level::warning, worker.post,
                      describe(worker.post.worker->job) +
                          " has a payload of more than 16M, so its reservation is not renewed");
}

void Reservations::hand_back(WorkerProcess& worker, const std::string& crash) {
    const auto& [app, pool, state] = worker.post;
    const auto& reservation = worker.reservation;
    const auto record = read_record(worker.record, reservation);
    const auto& attempt = record && record->attempt ? *record->attempt : worker.attempt;
    Pending& pending = pending_.emplace_back(
        Pending{.label = {Level::info, app->config.name, pool->config.name, state->pid},
                .job = describe(state->job),
                .link = worker.link,
                .key = key_of(worker),
                .record = std::move(worker.record),
                .reservation = reservation,
                .attempt = {state->job.started, reservation.lease, reservation.backoff,
                            reservation.retry_until, reservation.is_last_try, attempt.must_wait},
                .mode = pool->config.hand_back,
                .crash = ascii(crash.substr(0, 500))});
    if (attempt.locks.empty() || pending.mode != config::HandBack::now)
        return;
    pending.locks = attempt.locks;
    pending.launch = context_.launch_of(worker.post, worker.release, worker.user);
    pending.arguments = bridge::environment_option(pool->config);
}

void Reservations::release_locks(Pending& pending) {
    try {
        const auto request = memory_file(to_line({{"command", "locks-release"}, {"locks", pending.locks}}));
        const auto answer = std::make_shared<os::Fd>(memory_file(""));
        auto command = bridge::clerk_command(pending.launch, context_.runtime.bridge_script(), make_token(),
                                             "drover: clerk of " + pending.label.app, pending.arguments);
        command.orphan_signal = SIGTERM;
        command.input = request.get();
        command.extra = answer->get();
        pending.releasing_locks = std::make_unique<Errand>(
            context_, command, release_timeout, [this, &pending, answer](const auto& failure) {
                // An app can exit with 0 before it gets to the request.
                const auto said = os::read_file(answer->get(), 300);
                if (said.empty())
                    return locks_released(pending, failure.empty() ? "the app did not answer" : failure);
                locks_released(pending, failure.empty() ? "" : said);
            });
    } catch (const std::system_error& error) {
        locks_released(pending, std::string("cannot ") + error.what());
    }
}

void Reservations::locks_released(Pending& pending, const std::string& failure) {
    if (failure.empty()) {
        note(pending, Level::info, "released the locks of " + pending.job);
    } else {
        pending.attempt.holds_something = true;
        note(pending, Level::warning,
             fmt::format("cannot release the locks of {}: {}", pending.job, failure));
    }
    pending.locks.clear();
    pending.releasing_locks.reset();
    context_.plan_now();
}

void Reservations::review(Seconds now) {
    int releasing = 0;
    for (auto next = pending_.begin(); next != pending_.end();) {
        const auto pending = next++;
        if (!pending->locks.empty()) {
            if (++releasing <= releases_at_once && !pending->releasing_locks)
                release_locks(*pending);
            continue;
        }
        if (pending->link && pending->link->down_for(now) < longest_outage) {
            if (!pending->link->source().can_hand_back(pending->reservation.length)) {
                context_.plan_within(0.1);
                continue;
            }
            send(*pending, now);
        }
        pending_.erase(pending);
    }
}

void Reservations::send(Pending& pending, Seconds now) {
    auto ticket = ticket_of(pending.record, pending.reservation);
    const auto delay = policy::hand_back_delay(pending.attempt, pending.mode, now, os::unix_time());
    if (ticket.empty() || !delay) {
        if (pending.reservation.length > 0)
            note(pending, Level::warning, pending.job + " cannot be handed back, and is left to retry_after");
        return;
    }
    auto event = pending.label;
    event.text = "handed back " + pending.job;
    if (*delay > 0)
        event.text += ", due in " + format_duration(*delay);
    if (*delay > 0 && pending.attempt.holds_something)
        event.text += ", since it may hold a lock or a rate limit's slot";
    pending.link->source().hand_back(
        {pending.key, std::move(ticket), *delay, pending.crash,
         [&context = context_, event = std::move(event)] { context.note(event); }});
}

void Reservations::note(const Pending& pending, Level level, std::string text) {
    auto event = pending.label;
    event.level = level;
    event.text = std::move(text);
    context_.note(std::move(event));
}

bool Reservations::is_handing_back(Seconds now, Seconds patience) const {
    return std::ranges::any_of(pending_, [&](const Pending& pending) {
        return !pending.link || pending.link->down_for(now) < patience;
    });
}

} // namespace drover::master
