#include "workers/reservations/renewer.hpp"

#include "bridge/protocol/record.hpp"
#include "os/clock.hpp"

namespace drover::workers {

void Renewer::watch_clock() {
    clock_.observe(os::now(), os::unix_time());
}

void Renewer::renew_if_due(WorkerProcess& worker, Seconds now) {
    if (!worker.is_busy() || !worker.broker)
        return;
    const policy::Job& job = worker.state().job;
    const Seconds retry_after = worker.reservation.retry_after;
    const int connection = worker.broker->connections();
    queues::Client& client = worker.broker->client();
    if (!policy::is_renewal_due(worker.renewals, job.started, retry_after, connection, clock_, now) ||
        !client.can_renew())
        return;
    if (!worker.reservation_lives)
        worker.reservation_lives = std::make_shared<bool>();
    const auto is_wanted = [lives = std::weak_ptr(worker.reservation_lives)] { return !lives.expired(); };
    if (const auto ticket = bridge::read_ticket(worker.record, worker.reservation); !ticket.empty())
        client.renew(worker.queue_key(), ticket, retry_after, is_wanted);
    if (!worker.renewals.has_begun() && worker.reservation.length > bridge::ticket_limit)
        events_.add(Level::warning, worker.ref.origin(),
                    describe(job) + " has a payload of more than 16M, so its reservation is not renewed");
    worker.renewals = {os::now(), connection};
}

} // namespace drover::workers
