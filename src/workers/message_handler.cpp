#include "workers/message_handler.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "bridge/protocol/orders.hpp"
#include "bridge/protocol/record.hpp"
#include "os/clock.hpp"
#include "os/files.hpp"
#include "policy/deploy/restart_stamp.hpp"
#include "policy/holds/outcomes.hpp"
#include "policy/holds/permits.hpp"
#include "policy/workers/exits.hpp"
#include "policy/workers/reports.hpp"

namespace drover::workers {
namespace {

/// Enough of a record for the messages before its ticket.
constexpr std::size_t record_head_size = 32 << 10;

void check_pauses(WorkerProcess& worker, bool suspected) {
    if (!worker.connection.pausable)
        return;
    const auto queues = policy::queues_to_check_for_pause(worker.ref.pool, suspected, os::now());
    if (!queues.empty())
        worker.channel->send(bridge::check_pauses_order(queues));
}

void forget_ticket(WorkerProcess& worker) {
    worker.reservation.ticket = {};
    worker.reservation_lives.reset();
}

} // namespace

MessageHandler::MessageHandler(policy::Ref<policy::Host> host, telemetry::EventLog& events,
                               telemetry::Statistics& statistics, telemetry::OnAttemptEnded on_attempt_ended,
                               os::Ticker& ticker, os::Loop& loop, queues::Brokers& brokers,
                               Templates& templates)
    : host_(host), events_(events), statistics_(statistics), on_attempt_ended_(std::move(on_attempt_ended)),
      ticker_(ticker), loop_(loop), brokers_(brokers), templates_(templates) {}

void MessageHandler::connect(WorkerProcess& worker, std::unique_ptr<os::Stream> stream) {
    const auto on_message = [this, &worker](auto& message) { return handle(worker, std::move(message)); };
    const auto on_end = [this, &worker](const std::string& fault) { channel_ended(worker, fault); };
    worker.channel = std::make_unique<bridge::Channel>(
        loop_, std::move(stream), bridge::dispatch_to<bridge::WorkerMessage>(on_message), on_end);
}

void MessageHandler::channel_ended(WorkerProcess& worker, const std::string& fault) {
    worker.channel.reset();
    worker.channel_closed = os::now();
    ticker_.tick_soon();
    if (fault.empty())
        return;
    events_.add(Level::error, worker.ref.origin(),
                fault + ", so it is disconnected, and exits after its job");
    detach(worker);
}

void MessageHandler::detach(WorkerProcess& worker) {
    worker.detached = true;
    policy::worker_detached(worker.ref, os::now());
}

void MessageHandler::set_connection(WorkerProcess& worker, const bridge::QueueConnection& connection) {
    worker.connection = connection;
    worker.broker = brokers_.broker_for(worker.ref, connection, worker.release, worker.user);
}

bool MessageHandler::handle(WorkerProcess& worker, const bridge::Ready& message) {
    if (!policy::worker_ready(host_, worker.ref, message.memory, os::now()))
        return false;
    policy::hold_support_known(worker.ref, message.hold_support);
    worker.output->drain();
    worker.lines.end_boot();
    set_connection(worker, message.connection);
    brokers_.learn(worker.ref, worker.connection);
    policy::stamp_seen_at_boot(worker.ref, message.restart_stamp, os::unix_time_of(host_->started),
                               os::resolve);
    ticker_.tick_now();
    return true;
}

bool MessageHandler::handle(WorkerProcess& worker, const bridge::OnStandby& message) {
    ticker_.tick_now();
    return policy::worker_on_standby(worker.ref, message.limit, os::now());
}

bool MessageHandler::handle(WorkerProcess& worker, const bridge::Idle& message) {
    const auto pool = worker.ref.pool_ref();
    if (policy::maintenance_seen(pool.pool, message.in_maintenance)) {
        events_.add(Level::info, pool.origin(),
                    message.in_maintenance ? "the app is in maintenance mode, so no job starts"
                                           : "maintenance mode has ended");
        ticker_.tick_now();
    }
    const policy::Lane* lane = pool.pool->lane_of(worker.state());
    const bool jobs_waited = lane != nullptr && lane->waiting > 0;
    // The end of one sleep and the start of the next is no news.
    if (jobs_waited || worker.state().phase != policy::Phase::idle)
        ticker_.tick_soon();
    if (!policy::worker_idle(worker.ref, os::now()))
        return false;
    if (jobs_waited) {
        for (const auto& queue : split(lane->config.name, ','))
            brokers_.confirm_empty(pool, queue);
    }
    check_pauses(worker, jobs_waited);
    return true;
}

bool MessageHandler::handle(WorkerProcess& worker, const bridge::Popping& /*message*/) {
    return policy::worker_popping(worker.ref, os::now());
}

bool MessageHandler::handle(WorkerProcess& worker, const bridge::AsksForPermit& /*message*/) {
    const auto answer = policy::request_permit(host_, worker.ref, os::now());
    if (!answer)
        return false;
    if (answer->has_new_rules)
        worker.channel->send(bridge::holds_order(worker.ref.app->holds.rules));
    worker.channel->send(bridge::permit_order(answer->permit));
    return true;
}

bool MessageHandler::handle(WorkerProcess& worker, const bridge::HeldJobs& message) {
    policy::held_jobs_reported(worker.ref, message.queue, message.report, message.set_aside);
    ticker_.tick_soon();
    return true;
}

bool MessageHandler::handle(WorkerProcess& worker, const bridge::ClassMissing& message) {
    policy::class_is_missing(host_, worker.ref, message.job_class, os::now());
    ticker_.tick_soon();
    return true;
}

bool MessageHandler::handle(WorkerProcess& worker, const bridge::PopError& message) {
    policy::pops_fail(worker.ref.pool, !message.error.empty());
    if (worker.pop_error.empty() && !message.error.empty())
        events_.add(Level::warning, worker.ref.origin(), "cannot fetch a job: " + message.error);
    worker.pop_error = message.error;
    return true;
}

bool MessageHandler::handle(WorkerProcess& worker, bridge::JobStarted message) {
    policy::Job& job = message.job;
    // The worker's own time is the better one, unless it is in the future.
    job.started = std::min(job.started, os::now());
    job.wait = policy::estimate_wait(worker.ref.pool, job, os::unix_time_of(job.started));
    if (!policy::job_started(worker.ref, std::move(job)))
        return false;
    worker.reservation = std::move(message.reservation);
    worker.attempt = {.tags = std::move(message.tags)};
    worker.renewals = {};
    worker.memory_in_job = 0;
    brokers_.confirm_empty(worker.ref.pool_ref(), worker.state().job.queue);
    // Where depth is unknown, a job's start is the only sign that more may wait.
    if (worker.ref.pool->depth == policy::Depth::unknown)
        ticker_.tick_within(0.002);
    else
        ticker_.tick_soon();
    return true;
}

bool MessageHandler::handle(WorkerProcess& worker, bridge::Attempt message) {
    if (worker.is_busy() && message.number == worker.reservation.number) {
        policy::job_timed_out(worker.ref, message.timed_out);
        worker.attempt = std::move(message);
    }
    return true;
}

bool MessageHandler::handle(WorkerProcess& worker, const bridge::ReservationEnded& /*message*/) {
    forget_ticket(worker);
    worker.reservation.length = 0;
    return true;
}

bool MessageHandler::handle(WorkerProcess& worker, bridge::JobFinished message) {
    const policy::Worker& state = worker.state();
    forget_ticket(worker);
    ticker_.tick_soon();
    message.at = std::min(std::max(message.at, state.job.started), os::now());
    if (!policy::job_finished(worker.ref, message.outcome, message.memory, message.at))
        return false;
    count_job(worker, message);
    if (state.lane < 0 || state.recalled || state.leaving())
        return true;
    // A pool that is never idle must see the end of a `queue:pause` too.
    if (worker.ref.pool->paused_queues > 0)
        check_pauses(worker, false);
    if (const Seconds span = policy::time_to_gather_reports(worker.ref); span > 0)
        worker.channel->pause_reading(span);
    return true;
}

bool MessageHandler::handle(WorkerProcess& worker, const bridge::TimedOut& message) {
    const bool is_repeated = worker.own_reason == policy::Reason::timeout;
    if (message.job_failed && !is_repeated)
        policy::job_failed_on_timeout(worker.ref);
    worker.own_reason = policy::Reason::timeout;
    worker.failed_on_timeout = message.job_failed;
    return true;
}

bool MessageHandler::handle(WorkerProcess& worker, const bridge::Warning& message) {
    if (policy::add_warning(worker.ref, message.text, os::now()))
        events_.add(Level::warning, worker.ref.origin(), message.text);
    return true;
}

bool MessageHandler::handle(WorkerProcess& worker, const bridge::RestartStamp& message) {
    if (policy::stamp_seen(worker.ref, message.stamp, os::unix_time_of(host_->started), os::resolve))
        ticker_.tick_now();
    return true;
}

bool MessageHandler::handle(WorkerProcess& worker, const bridge::PausedQueues& message) {
    if (policy::pauses_seen(worker.ref.pool, message.queues))
        ticker_.tick_now();
    return true;
}

bool MessageHandler::handle(WorkerProcess& worker, const bridge::MemoryTrimmed& message) {
    return policy::memory_trimmed(worker.ref, message.memory, os::now());
}

bool MessageHandler::handle(WorkerProcess& worker, const bridge::OpcacheSpoiled& message) {
    templates_.replace(worker.template_token,
                       message.is_full ? Templates::Fault::full : Templates::Fault::reset);
    return true;
}

bool MessageHandler::handle(WorkerProcess& worker, const bridge::Quitting& message) {
    worker.last_words = "Laravel stopped it: " + message.reason;
    return true;
}

bool MessageHandler::handle(WorkerProcess& worker, const bridge::FatalError& message) {
    worker.last_words = message.error;
    return true;
}

void MessageHandler::count_job(const WorkerProcess& worker, const bridge::JobFinished& end) {
    const auto ending = policy::ending_of(worker.state(), end.outcome, !end.error.empty(), end.has_run);
    const bool is_urgent = policy::attempt_ended(host_, worker.ref, {ending, end.error, end.at});
    if (is_urgent)
        ticker_.tick_now();
    add_to_statistics(worker, worker.state().job, end);
}

void MessageHandler::count_unreported_job(const WorkerProcess& worker, const bridge::LastJob& last) {
    bridge::JobFinished end = last.end;
    end.at = std::min(end.at, os::now());
    add_to_statistics(worker, last.start.job, end);
}

void MessageHandler::add_to_statistics(const WorkerProcess& worker, const policy::Job& job,
                                       const bridge::JobFinished& end) {
    telemetry::JobRun run{.app = worker.ref.app->config.name,
                          .pool = worker.ref.pool->config.name,
                          .queue = job.queue,
                          .name = job.name,
                          .id = job.id,
                          .attempt = job.attempt,
                          .pid = worker.process.pid,
                          .outcome = end.outcome,
                          .ended = end.at,
                          .run = std::max(0.0, end.at - job.started),
                          .wait = job.wait,
                          .wait_estimated = job.wait >= 0 && job.due == 0,
                          .tags = end.tags,
                          .error = end.error};
    on_attempt_ended_({run, worker.release, end.memory});
    statistics_.count(std::move(run));
}

void MessageHandler::follow_record(WorkerProcess& worker) {
    follow_job(worker);
    // The flag for a timeout comes after the ticket in the record, and a ticket is too large to read each
    // time.
    const policy::Job& job = worker.state().job;
    const bool is_overdue = worker.is_busy() && job.timeout > 0 && os::now() > job.started + job.timeout;
    if (is_overdue && !job.timed_out)
        follow_attempt(worker);
}

void MessageHandler::follow_attempt(WorkerProcess& worker) {
    if (auto record = bridge::read_record(worker.record, worker.reservation); record && record->attempt)
        handle(worker, std::move(*record->attempt));
}

void MessageHandler::follow_job(WorkerProcess& worker) {
    using policy::RecordShows;
    const auto content = os::read_file(worker.record.get(), record_head_size);
    if (content.empty() && worker.detached)
        return policy::record_read(*host_, worker.ref, RecordShows::no_job, os::now());
    if (content.size() == bridge::unkept_record_size)
        return policy::record_read(*host_, worker.ref, RecordShows::not_kept, os::now());
    auto record = bridge::parse_record(content);
    if (!record || record->reservation.number <= worker.reservation.number)
        return;
    policy::record_read(*host_, worker.ref, RecordShows::next_job, os::now());
    record->reservation.ticket.clear(); // it stays in the file until it is needed
    const bool has_started =
        handle(worker, bridge::JobStarted{record->job, record->reservation, record->tags});
    if (has_started && !worker.is_child) {
        set_connection(worker, record->connection);
        policy::place_survivor(worker.ref, os::now());
        follow_attempt(worker);
    }
}

} // namespace drover::workers
