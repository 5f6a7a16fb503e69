#include "workers/supervisor.hpp"

#include <algorithm>
#include <csignal>

#include "bridge/protocol/orders.hpp"
#include "os/clock.hpp"
#include "os/random.hpp"
#include "os/users.hpp"
#include "policy/workers/exits.hpp"
#include "policy/workers/limits.hpp"
#include "workers/running/running_job.hpp"

namespace drover::workers {
namespace {

using Kind = policy::Order::Kind;

/// PHP closes its channel a little before it exits.
constexpr Seconds exit_lag = 0.5;
/// Between looks at a worker in /proc. The first is a little under a busy master's tick.
constexpr Seconds close_watch = 0.09;
constexpr Seconds usual_watch = 1;
/// A job that is younger than this is not looked at.
constexpr Seconds short_job = 0.05;

std::string admit_order(policy::WorkerRef ref) {
    const int max_jobs = ref.worker->at_limit ? 0 : policy::job_limit(*ref.pool, *ref.worker);
    const policy::Generation& current = ref.app->current;
    const bool is_rolled_back = current.is_rollback() && ref.worker->generation == current.id;
    return bridge::admit_order(ref.pool->lane_of(*ref.worker)->config.name, max_jobs, ref.pool->config,
                               ref.app->config.launch.directory, is_rolled_back);
}

void send(WorkerProcess& worker, const std::string& order) {
    if (worker.channel)
        worker.channel->send(order);
}

} // namespace

Supervisor::Supervisor(policy::Ref<policy::Host> host, telemetry::EventLog& events,
                       telemetry::Statistics& statistics, telemetry::OnAttemptEnded on_attempt_ended,
                       os::Ticker& ticker, os::Reaper& reaper, const bridge::RuntimeDirectory& runtime,
                       bridge::ChannelRegistry& channels, queues::Brokers& brokers, const std::string& cgroup)
    : host_(host), events_(events), ticker_(ticker), loop_(reaper.loop()), runtime_(runtime),
      brokers_(brokers), shared_outputs_(loop_, events, [this](pid_t writer) { return lines_of(writer); }),
      output_keeper_(reaper, runtime.socket()),
      templates_(*host, events, reaper, channels, shared_outputs_, runtime.bridge_script()),
      messages_(host, events, statistics, std::move(on_attempt_ended), ticker, loop_, brokers, templates_),
      renewer_(events), hand_backs_(*host, events, ticker, reaper, runtime.bridge_script()),
      cancellations_(*host, events, ticker, reaper, runtime.bridge_script()),
      exits_(host, events, ticker, reaper, runtime, templates_, shared_outputs_, messages_, hand_backs_,
             cancellations_),
      starter_(*host, events, reaper, runtime, channels, templates_, messages_, exits_, cgroup) {}

WorkerProcess& Supervisor::add(const WorkerInfo& info, policy::WorkerRef ref) {
    const bool is_booting = ref.worker->phase == policy::Phase::booting;
    WorkerProcess worker{info, ref, events_.lines_of(ref.pool_ref().origin(), is_booting)};
    return workers_.emplace(ref.worker->id, std::move(worker)).first->second;
}

void Supervisor::carry_out(const std::vector<policy::Order>& orders) {
    for (const auto& order : orders)
        carry_out(order);
    // A worker that has proved a release was ready before that release was current, so its connection did not
    // count then. Its first order shows that it counts now.
    for (const auto& order : orders) {
        const policy::Worker& state = *order.worker.worker;
        if ((order.kind == Kind::admit || order.kind == Kind::dismiss) && state.jobs == 0)
            brokers_.learn(order.worker, workers_.at(state.id).connection);
    }
}

void Supervisor::wake(const std::vector<policy::Order>& orders) {
    for (const auto& order : orders) {
        carry_out(order);
        if (const auto& channel = workers_.at(order.worker.worker->id).channel; channel)
            channel->pause_reading(policy::pickup_time);
    }
}

void Supervisor::carry_out(const policy::Order& order) {
    const policy::WorkerRef ref = order.worker;
    if (order.kind == Kind::start) {
        const config::Launch& launch = ref.app->generation_of(*ref.worker).launch;
        add({os::random_token(), launch.user, launch.directory}, ref);
    }
    WorkerProcess& worker = workers_.at(ref.worker->id);
    if (worker.why_killed.empty())
        worker.why_killed = order.why;
    switch (order.kind) {
    case Kind::start:
        return starter_.start(worker);
    case Kind::admit:
        return send(worker, admit_order(ref));
    case Kind::recall:
        return send(worker, bridge::recall_order());
    case Kind::wake:
        return send(worker, bridge::wake_order());
    case Kind::send_rules:
        return send(worker, bridge::holds_order(ref.app->holds.rules));
    case Kind::dismiss:
        return send(worker, bridge::leave_order(ref.worker->dismissed));
    case Kind::terminate:
        return send_signal(worker, SIGTERM);
    case Kind::kill:
        return send_signal(worker, SIGKILL);
    }
}

void Supervisor::send_signal(WorkerProcess& worker, int signal) {
    if (worker.end)
        return;
    if (worker.process.pid == 0)
        return exits_.process_ended(worker, {.at = os::now(), .how = "was never forked", .clean = true});
    if (signal == SIGKILL)
        note_subprocesses(worker);
    if (worker.child)
        worker.child->send_signal(signal);
    else
        os::send_signal(worker.process, signal);
}

void Supervisor::review(Seconds now) {
    renewer_.watch_clock();
    std::optional<ProcessTable> processes; // read only if a worker has ended, and then once for all
    for (auto next = workers_.begin(); next != workers_.end();) {
        const auto entry = next++;
        WorkerProcess& worker = entry->second;
        if (!worker.end)
            watch(worker, now);
        if (exits_.finish(worker, processes, now))
            workers_.erase(entry);
        else
            renewer_.renew_if_due(worker, now);
    }
    hand_backs_.review(now);
    cancellations_.review(now);
    exits_.review(now);
    templates_.review(now);
    shared_outputs_.drop_ended();
    keep_outputs(now);
}

void Supervisor::watch(WorkerProcess& worker, Seconds now) {
    if (!worker.detached && worker.channel_closed && now - *worker.channel_closed > exit_lag)
        messages_.detach(worker);
    // A worker that waits for its fleet's lease gets no order, but its release may lead to another Redis.
    if (worker.ref.app->config.fleet.enabled && worker.state().phase == policy::Phase::standby &&
        worker.is_child)
        brokers_.learn(worker.ref, worker.connection);
    if (worker.session_nice != 0) {
        const bool is_set = os::set_session_nice(worker.process.pid, worker.session_nice);
        if (is_set)
            worker.session_nice = 0;
        else
            ticker_.tick_within(0.1);
    }
    const bool needs_close_watch = worker.ref.pool->config.kill_memory > 0 || worker.detached;
    if (now - worker.looked_at < (needs_close_watch ? close_watch : usual_watch))
        return;
    if (worker.detached)
        watch_detached(worker, now);
    if (!worker.end && worker.is_busy() && now - worker.state().job.started >= short_job)
        watch_job(worker, now);
}

void Supervisor::watch_detached(WorkerProcess& worker, Seconds now) {
    worker.looked_at = now;
    // In this order, the record that is read is its last.
    const bool is_gone = !worker.is_child && !os::is_running(worker.process);
    messages_.follow_record(worker);
    if (is_gone)
        exits_.process_ended(
            worker, {.at = now,
                     .how = "ended; its exit status is unknown, because an earlier master started it",
                     .clean = !worker.is_busy()});
}

void Supervisor::watch_job(WorkerProcess& worker, Seconds now) {
    worker.looked_at = now;
    note_subprocesses(worker);
    worker.memory_in_job = os::anonymous_memory(worker.process.pid);
    if (const Bytes limit = worker.ref.pool->config.kill_memory; limit > 0)
        carry_out(policy::enforce_memory(worker.ref, memory_held(worker, limit), now));
}

void Supervisor::keep_outputs(Seconds now) {
    if (workers_.empty())
        return output_keeper_.stop();
    bool any_attached = false;
    for (auto& [id, worker] : workers_) {
        if (worker.attached && worker.output) {
            output_keeper_.keep(*worker.output, worker.output_kept_by, now);
            any_attached = true;
        }
    }
    if (any_attached)
        shared_outputs_.each(
            [&](const os::OutputReader& output, int& kept_by) { output_keeper_.keep(output, kept_by, now); });
}

/// The lines of the worker that this process is, or else of the one whose session it is in.
telemetry::OutputLines* Supervisor::lines_of(pid_t writer) {
    if (writer == 0)
        return nullptr;
    const auto lines_by_pid = [this](pid_t pid) -> telemetry::OutputLines* {
        for (auto& [id, worker] : workers_) {
            if (worker.process.pid == pid && worker.child && !worker.end)
                return &worker.lines;
        }
        return nullptr;
    };
    auto* own = lines_by_pid(writer);
    return own ? own : lines_by_pid(getsid(writer));
}

void Supervisor::drain_channels() {
    for (auto& [id, worker] : workers_) {
        if (worker.channel)
            worker.channel->drain();
    }
}

void Supervisor::cancel_job(WorkerId id, const std::string& reason,
                            std::function<void(const policy::Result&)> answer) {
    WorkerProcess& worker = workers_.at(id);
    if (worker.state().killed != policy::Reason::none)
        return answer({false, "its worker is being killed already"});
    const int job_number = worker.reservation.number;
    Cancellation cancellation{reason, ticket_of_job(worker), body_of_job(worker, runtime_),
                              std::move(answer)};
    const bool is_supported = !cancellation.ticket.empty() && !cancellation.body.empty();
    // A worker reports a job's end, and then reads its orders before it pops. So if no such report has come
    // once the recall is sent, it can be in no later job than this one when it is killed.
    if (is_supported)
        carry_out(policy::recall_for_cancel(worker.ref, os::now()));
    if (worker.channel)
        worker.channel->drain();
    if (!worker.channel)
        messages_.follow_record(worker);
    ticker_.tick_now();
    if (!worker.is_busy() || worker.reservation.number != job_number)
        return cancellation.answer({false, job_has_ended});
    if (!is_supported)
        return cancellation.answer(
            {false, "it was left running, since it could not be kept from running again. A cancel "
                    "needs Redis, a database or SQS, a payload of at most 16M, and a worker "
                    "that this version has started"});
    worker.cancellation = std::move(cancellation);
    carry_out(policy::kill_for_cancel(worker.ref, reason, os::now()));
}

bool Supervisor::is_cancelling() const {
    return cancellations_.is_busy() || std::ranges::any_of(workers_, [](const auto& entry) {
               return entry.second.cancellation.has_value();
           });
}

void Supervisor::adopt_survivors() {
    for (const auto& file : runtime_.survivors(bridge::ProcessFile::Kind::worker)) {
        const auto ref = policy::adopt_survivor(host_, {file.app, file.pool}, os::now());
        const WorkerInfo info{.token = file.token,
                              .user = os::account_of(file.uid, file.gid),
                              .release = file.release,
                              .process = {file.pid, file.started},
                              .is_child = false,
                              .cgroup = file.cgroup,
                              .attached = true,
                              .detached = true};
        WorkerProcess& worker = add(info, ref);
        starter_.adopt(worker, {});
        messages_.follow_record(worker);
        if (!os::is_running(worker.process)) {
            exits_.process_ended(worker, {.at = os::now(),
                                          .how = "ended while no master ran",
                                          .clean = !worker.is_busy(),
                                          .before_this_master = true});
            continue;
        }
        const auto its_job = worker.is_busy() ? ", and finishes " + describe(worker.state().job) : "";
        events_.add(Level::info, ref.origin(), "is still running from an earlier master" + its_job);
    }
}

bool Supervisor::clear_up(Seconds now) {
    hand_backs_.drop_all();
    return exits_.clear_up(now);
}

bool Supervisor::has_worker_booting_or_ending() const {
    return std::ranges::any_of(workers_, [](const auto& entry) {
        return entry.second.end || entry.second.state().phase == policy::Phase::booting;
    });
}

void Supervisor::prepare_upgrade() {
    templates_.drop_all();
    output_keeper_.stop();
}

Supervisor::Saved Supervisor::save() const {
    Saved saved{.shared_outputs = shared_outputs_.save()};
    for (const auto& [id, worker] : workers_) {
        SavedWorker each{.pool = worker.ref.pool_ref().id(),
                         .id = id,
                         .info = worker,
                         .unfinished_line = worker.lines.unfinished()};
        if (worker.channel) {
            each.channel = worker.channel->stream().fd();
            each.unread = worker.channel->stream().unread();
        }
        if (worker.output)
            each.output = worker.output->fd();
        saved.workers.push_back(std::move(each));
    }
    return saved;
}

void Supervisor::restore(const Saved& saved) {
    shared_outputs_.restore(saved.shared_outputs);
    for (const auto& each : saved.workers) {
        WorkerProcess& worker = add(each.info, policy::get_worker(host_, each.pool, each.id));
        starter_.adopt(worker, os::inherit(each.output));
        worker.lines.add(each.unfinished_line);
        worker.broker = brokers_.broker_for(worker.ref, worker.connection, worker.release, worker.user);
        if (each.channel >= 0)
            messages_.connect(
                worker, std::make_unique<os::Stream>(loop_, os::inherit(each.channel), nullptr, each.unread));
        else
            worker.channel_closed = os::now();
    }
}

std::vector<int> Supervisor::Saved::descriptors() const {
    std::vector<int> all;
    for (const auto& worker : workers)
        all.insert(all.end(), {worker.channel, worker.output});
    for (const auto& output : shared_outputs)
        all.push_back(output.first);
    return all;
}

} // namespace drover::workers
