#include "master/reservations.hpp"

#include <cmath>

#include "os/clock.hpp"
#include "os/files.hpp"

namespace drover::master {
namespace {

/// The running job's member of the reserved set, or nothing.
std::string payload_of(const WorkerProcess& worker) {
    const auto& reservation = worker.reservation;
    if (!reservation.payload.empty() || reservation.length == 0 || reservation.length > bridge::payload_limit)
        return reservation.payload;
    auto record = bridge::parse_record(os::read_file(worker.record.get(), reservation.length + (32 << 10)));
    return record && record->reservation.number == reservation.number ? std::move(record->reservation.payload)
                                                                      : "";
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
    const Seconds retry_after = worker.broker.retry_after;
    if (!worker.is_busy() || !worker.link || retry_after <= 0)
        return;
    // A renewal can be lost with its connection, or with a failover, so each new connection repeats it.
    const int connection = worker.link->connections();
    const bool is_first = worker.renewed_at == long_ago;
    // Laravel rounds its own expiry down to a whole second.
    const Seconds due = is_first ? worker.post.worker->job.started + (retry_after - 1) / 3
                                 : worker.renewed_at + retry_after / 3;
    const bool clock_stepped = clock_stepped_ > std::max(worker.renewed_at, worker.post.worker->job.started);
    if (now < due && !clock_stepped && (is_first || connection == worker.renewed_in))
        return;
    if (!worker.link->reservations().can_renew())
        return;
    worker.renewed_at = os::now();
    worker.renewed_in = connection;
    if (const auto payload = payload_of(worker); !payload.empty())
        worker.link->reservations().renew(key_of(worker), payload, retry_after);
    else if (is_first && worker.reservation.length > bridge::payload_limit)
        context_.note(Level::warning, worker.post,
                      describe(worker.post.worker->job) +
                          " has a payload of more than 16M, so its reservation is not renewed");
}

void Reservations::hand_back(const WorkerProcess& worker, const std::string& crash) {
    auto payload = worker.link ? payload_of(worker) : "";
    if (payload.empty())
        return;
    const auto& [app, pool, state] = worker.post;
    telemetry::Event event{Level::info, app->config.name, pool->config.name, state->pid,
                           "handed back " + describe(state->job)};
    worker.link->reservations().hand_back(
        {key_of(worker), std::move(payload), worker.reservation.backoff, crash,
         [&context = context_, event = std::move(event)] { context.note(event); }});
}

} // namespace drover::master
