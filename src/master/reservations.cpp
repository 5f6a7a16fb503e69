#include "master/reservations.hpp"

#include <cmath>

#include "os/clock.hpp"
#include "os/files.hpp"

namespace drover::master {
namespace {

/// What names the running job's reservation, or nothing.
std::string ticket_of(const WorkerProcess& worker) {
    const auto& reservation = worker.reservation;
    if (!reservation.ticket.empty() || reservation.length == 0 || reservation.length > bridge::ticket_limit)
        return reservation.ticket;
    auto record = bridge::parse_record(os::read_file(worker.record.get(), reservation.length + (32 << 10)));
    return record && record->reservation.number == reservation.number ? std::move(record->reservation.ticket)
                                                                      : "";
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
    const auto ticket = ticket_of(worker);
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

void Reservations::hand_back(const WorkerProcess& worker, const std::string& crash) {
    auto ticket = worker.link ? ticket_of(worker) : "";
    if (ticket.empty())
        return;
    const auto& [app, pool, state] = worker.post;
    telemetry::Event event{Level::info, app->config.name, pool->config.name, state->pid,
                           "handed back " + describe(state->job)};
    worker.link->source().hand_back(
        {key_of(worker), std::move(ticket), worker.reservation.backoff, ascii(crash.substr(0, 500)),
         [&context = context_, event = std::move(event)] { context.note(event); }});
}

} // namespace drover::master
