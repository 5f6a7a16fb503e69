#include "workers/message_handler.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "os/clock.hpp"
#include "os/files.hpp"
#include "policy/configure.hpp"
#include "policy/deploy/rollout.hpp"
#include "policy/workers/reports.hpp"
#include "workers/reservations/hand_backs.hpp"

namespace drover::master {

using policy::Phase;
using policy::Reason;

constexpr Seconds longest_rest = 0.02;
constexpr const char* stamp_cause = "queue:restart";

bool Hearing::hear(WorkerProcess& worker, bridge::Message& message) {
    using Type = bridge::Message::Type;
    const auto& text = message.text;
    switch (message.type) {
    case Type::ready:
        return ready(worker, message);
    case Type::waiting:
        context_.plan_now();
        return policy::worker_waiting(worker.post,
                                      text == "memory"     ? Reason::memory
                                      : text == "max_jobs" ? Reason::max_jobs
                                                           : Reason::none,
                                      os::now());
    case Type::idle:
        return idle(worker, text == "maintenance");
    case Type::settled:
        worker.is_reserved.reset();
        worker.reservation.length = 0;
        worker.reservation.ticket = {};
        return true;
    case Type::paused:
        pauses(worker, text);
        return true;
    case Type::job:
        return job(worker, std::move(message.job), std::move(message.reservation));
    case Type::done:
        return done(worker, message);
    case Type::stamp:
        stamp(worker, text);
        return true;
    case Type::pop_error:
        pop_error(worker, text);
        return true;
    case Type::opcache:
        templates_.replace(worker.template_token,
                           text == "full" ? Templates::Fault::full : Templates::Fault::reset);
        return true;
    case Type::timeout:
        if (std::exchange(worker.own_reason, Reason::timeout) != Reason::timeout && text == "failed")
            ++worker.post.pool->outcomes[text];
        worker.failed_on_timeout = text == "failed";
        return true;
    case Type::quit:
        worker.last_words = "Laravel stopped it: " + text;
        return true;
    case Type::fatal:
        worker.last_words = text;
        return true;
    case Type::attempt:
        attempt(worker, std::move(message.attempt));
        return true;
    case Type::popping:
        return policy::worker_popping(worker.post, os::now());
    case Type::warning:
        if (const auto warning = text.substr(0, 600);
            policy::job_warning(*worker.post.pool, warning, os::now()))
            context_.note(Level::warning, worker.post, warning);
        return true;
    case Type::template_ready:
    case Type::needs_socket:
    case Type::fork_failed:
    case Type::depth:
    case Type::found:
    case Type::answer:
    case Type::refusal:
        break;
    }
    return false;
}

bool Hearing::ready(WorkerProcess& worker, const bridge::Message& message) {
    if (!policy::worker_ready(context_.host, worker.post, message.memory, os::now()))
        return false;
    worker.output->drain();
    worker.lines.end_boot();
    worker.broker = message.broker;
    worker.link = brokers_.link_for(worker.post, worker.broker, worker.release, worker.user);
    brokers_.learn(worker.post, worker.broker);
    const auto& [app, pool, state] = worker.post;
    // Only the first worker to boot finds the stamp new, but those beside it are just as outdated.
    const bool restart_pending =
        app->candidate && app->candidate->cause == stamp_cause && state->generation < app->candidate->id;
    state->stale =
        stamp(worker, message.text) || restart_pending || (app->next && app->next->cause == stamp_cause);
    context_.plan_now();
    return true;
}

bool Hearing::idle(WorkerProcess& worker, bool in_maintenance) {
    const policy::Worker& state = *worker.post.worker;
    policy::Pool& pool = *worker.post.pool;
    if (pool.maintenance != in_maintenance) {
        policy::maintenance_seen(pool, in_maintenance);
        context_.note(Level::info, {worker.post.app, &pool},
                      in_maintenance ? "the app is in maintenance mode, so no job starts"
                                     : "maintenance mode has ended");
        context_.plan_now();
    }
    const policy::Lane* lane = state.lane < 0 ? nullptr : &pool.lanes[static_cast<std::size_t>(state.lane)];
    const bool jobs_waited = lane != nullptr && lane->waiting > 0;
    // The end of one sleep and the start of the next is no news.
    if (jobs_waited || state.phase != Phase::idle)
        context_.plan_soon();
    if (!policy::worker_idle(worker.post, os::now()))
        return false;
    if (jobs_waited) {
        for (const auto& queue : split(lane->config.name, ','))
            brokers_.confirm_empty(worker.post, queue);
    }
    ask_about_pauses(worker, jobs_waited);
    return true;
}

/// `queue:pause` is kept in the app's cache, so a worker is asked, on behalf of its whole pool.
void Hearing::ask_about_pauses(WorkerProcess& worker, bool suspected) {
    policy::Pool& pool = *worker.post.pool;
    const Seconds gap = std::max(1.0, static_cast<double>(pool.queues.size()) / 100) / (suspected ? 20 : 1);
    if (!worker.broker.pausable || os::now() - pool.pauses_asked < gap)
        return;
    pool.pauses_asked = os::now();
    std::string queues;
    for (const auto& [name, queue] : pool.queues) {
        // Each can cost the worker a query, and a pause matters only where jobs wait.
        const bool matters = pool.queues.size() <= 100 || queue.paused || queue.waiting > 0;
        if (matters && queues.size() < bridge::line_limit / 8)
            queues += (queues.empty() ? "" : ",") + name;
    }
    if (!queues.empty())
        worker.channel->send(bridge::check_order(queues));
}

void Hearing::pauses(WorkerProcess& worker, const std::string& queues) {
    const auto names = split(queues, ',');
    if (policy::pauses_seen(*worker.post.pool, {names.begin(), names.end()}))
        context_.plan_now();
}

bool Hearing::job(WorkerProcess& worker, policy::Job job, bridge::Reservation reservation) {
    // The worker's own time is the better one, unless it is in the future.
    job.started = std::min(job.started, os::now());
    policy::Pool& pool = *worker.post.pool;
    const auto queue = pool.queues.find(job.queue);
    const bool is_watched = queue != pool.queues.end() && pool.depth == policy::Depth::known;
    if (is_watched || job.due > 0)
        job.wait = policy::bounded_wait(is_watched ? queue->second.backlog.take(job.started) : 0, job.due,
                                        os::unix_time() - (os::now() - job.started));
    if (!policy::job_started(worker.post, std::move(job)))
        return false;
    worker.reservation = std::move(reservation);
    worker.attempt = {};
    worker.renewed_at = long_ago;
    brokers_.confirm_empty(worker.post, worker.post.worker->job.queue);
    // Where depth is unknown, a job's start is the only sign that more may wait.
    if (worker.post.pool->depth == policy::Depth::unknown)
        context_.plan_within(0.002);
    else
        context_.plan_soon();
    return true;
}

void Hearing::attempt(WorkerProcess& worker, bridge::Attempt attempt) {
    if (!worker.is_busy() || attempt.number != worker.reservation.number)
        return;
    worker.post.worker->job.timed_out = attempt.timed_out;
    worker.attempt = std::move(attempt);
}

bool Hearing::done(WorkerProcess& worker, const bridge::Message& message) {
    const policy::Worker& state = *worker.post.worker;
    worker.reservation.ticket = {};
    worker.is_reserved.reset();
    context_.plan_soon();
    if (!policy::job_finished(worker.post, message.text, message.memory,
                              std::min(std::max(message.at, state.job.started), os::now())))
        return false;
    const auto outcome = message.text == "done"     ? telemetry::done
                         : message.text == "failed" ? telemetry::failed
                                                    : telemetry::released;
    context_.count_job(worker.post, outcome, state.since, message.tags, message.error);
    if (state.lane < 0 || state.recalled || state.leaving())
        return true;
    // A pool that is never idle must see a resume too.
    if (worker.post.pool->paused_queues > 0)
        ask_about_pauses(worker, false);
    // With a backlog of very quick jobs, waking the master twice for each would slow the worker. A socket
    // holds the reports of about a hundred.
    const policy::Lane& lane = worker.post.pool->lanes[static_cast<std::size_t>(state.lane)];
    if (lane.job_time < longest_rest / 4 && lane.waiting > 100)
        worker.channel->rest(std::min(longest_rest, 100 * lane.job_time));
    return true;
}

bool Hearing::stamp(WorkerProcess& worker, const std::string& stamp) {
    policy::App& app = *worker.post.app;
    // The first stamp that is reported is history, unless it was set while this master had no worker to see
    // it.
    if (std::strtod(stamp.c_str(), nullptr) > os::unix_time() - (os::now() - context_.settings.started))
        app.stamp_known = true;
    // An outgoing release may use another cache, whose stamps say nothing about this one.
    if (worker.post.worker->generation < app.current.id || app.removed || !policy::is_new_stamp(app, stamp))
        return false;
    policy::request_deploy(app, os::resolve(app.config.launch.directory), stamp_cause);
    context_.plan_now();
    return true;
}

void Hearing::pop_error(WorkerProcess& worker, const std::string& error) {
    worker.post.pool->fleet.pop_fails = !error.empty();
    if (std::exchange(worker.pop_error, error).empty() && !error.empty())
        context_.note(Level::warning, worker.post, "cannot pop: " + error);
}

void Hearing::follow_record(WorkerProcess& worker) {
    follow_job(worker);
    // It lies behind the ticket, which is too large to read at each look.
    const policy::Job& job = worker.post.worker->job;
    if (worker.is_busy() && job.timeout > 0 && !job.timed_out && os::now() > job.started + job.timeout) {
        if (auto record = read_record(worker.record, worker.reservation); record && record->attempt)
            attempt(worker, std::move(*record->attempt));
    }
}

void Hearing::follow_job(WorkerProcess& worker) {
    constexpr std::size_t header_limit = 32 << 10;
    const auto content = os::read_file(worker.record.get(), header_limit);
    auto record = bridge::parse_record(content);
    const bool is_next = record && record->reservation.number > worker.reservation.number;
    policy::Worker& state = *worker.post.worker;
    if (worker.detached && content.empty() && state.holds_slot())
        state.enter(Phase::waiting, os::now());
    else if (worker.is_busy() && is_next)
        state.enter(Phase::looking, os::now());
    // Without a record it may well be running a job, so its silence must not be taken for a stuck pop.
    else if (content.size() == bridge::unkept_record_size && state.phase == Phase::looking &&
             !context_.host.stopping_now)
        state.since = os::now();
    if (!is_next)
        return;
    record->reservation.ticket.clear();
    if (!job(worker, record->job, record->reservation) || worker.is_child)
        return;
    worker.broker = record->broker;
    worker.link = brokers_.link_for(worker.post, worker.broker, worker.release, worker.user);
    policy::place_survivor(worker.post, os::now());
}

} // namespace drover::master
