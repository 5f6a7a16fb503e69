// Watching workers, and seeing them to their end.

#include <csignal>

#include <fmt/core.h>
#include <sys/wait.h>

#include "base/text.hpp"
#include "os/clock.hpp"
#include "os/processes/cgroup.hpp"
#include "os/processes/spawn.hpp"
#include "policy/workers/limits.hpp"
#include "policy/workers/reports.hpp"
#include "workers/supervisor.hpp"

namespace drover::master {
namespace {

using policy::Reason;

/// PHP closes its channel a little before it exits.
constexpr Seconds exit_lag = 0.5;
/// A process that KILL has not ended by then is stuck in the kernel.
constexpr Seconds sweep_timeout = 10;

std::string cause_of_end(WorkerProcess& worker, Reason reason, const std::string& how) {
    if (!worker.why_killed.empty())
        return worker.why_killed;
    if (reason == Reason::timeout)
        return "ran past its timeout of " + format_duration(worker.post.worker->job.timeout);
    auto words = reason == Reason::boot_failed ? worker.lines.take_boot_text() : "";
    if (!worker.last_words.empty())
        words = worker.last_words;
    return words.empty()
               ? how
               : fmt::format("{}:{}{}", how, words.find('\n') == std::string::npos ? ' ' : '\n', words);
}

bool left_in_good_order(const WorkerProcess& worker) {
    return worker.end && worker.end->clean && !worker.is_busy() &&
           worker.post.worker->phase != policy::Phase::booting;
}

/// What a hand-back writes into the payload; nothing if the death does not count towards max_crashes.
std::string crash_mark(Reason reason, const std::string& cause) {
    // By this word, the next worker knows to apply failOnTimeout and maxExceptions.
    if (reason == Reason::hung)
        return "hung: " + cause;
    return reason == Reason::crash || reason == Reason::kill_memory ? cause : "";
}

void remove_empty(std::vector<std::string>& cgroups) {
    std::erase_if(cgroups, [](const auto& cgroup) { return rmdir(cgroup.c_str()) == 0 || errno != EBUSY; });
}

} // namespace

void Crew::reap() {
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0; context_.plan_now()) {
        if (const auto found = children_.find(pid); found != children_.end()) {
            templates_.drain_outputs(); // while its last lines can be told from a stranger's
            ended(*found->second, {os::now(), os::describe_exit(status), status == 0, WIFSIGNALED(status)});
            children_.erase(found);
        } else {
            templates_.reaped(pid, status);
            if (on_stranger)
                on_stranger(pid, status);
        }
    }
}

void Crew::ended(WorkerProcess& worker, WorkerProcess::End end) {
    templates_.settle(worker.template_token, worker.token);
    if (worker.channel)
        worker.channel->drain();
    worker.channel.reset();
    if (worker.output)
        worker.output->drain();
    worker.output.reset();
    if (worker.attached)
        hearing_.follow_record(worker);
    const policy::Worker& state = *worker.post.worker;
    // A death during compilation can leave the opcache locked. PHP defers TERM there, and times out only
    // between opcodes.
    const bool cancelled = state.killed != Reason::none && end.how == os::describe_exit(SIGTERM);
    if (state.killed == Reason::boot_timeout ||
        (end.by_signal && !cancelled && worker.own_reason != Reason::timeout))
        templates_.replace(worker.template_token, Templates::Fault::poisoned);
    worker.end = std::move(end);
    context_.plan_now();
}

void Crew::review(Seconds now) {
    reservations_.watch_clock();
    std::optional<ProcessTable> table;
    for (auto next = workers_.begin(); next != workers_.end();) {
        WorkerProcess& worker = (next++)->second;
        if (!worker.end)
            watch(worker, now);
        if (worker.end) {
            const bool swept = sweep(worker, table, now);
            if (swept || now - worker.end->at > sweep_timeout) {
                report_gone(worker, swept, now);
                continue;
            }
            context_.plan_soon();
        }
        reservations_.renew_if_due(worker, now);
    }
    reservations_.review(now);
    leftovers_.review(now);
    templates_.review(now);
    keep_outputs(now);
}

void Crew::keep_outputs(Seconds now) {
    if (workers_.empty())
        return output_keeper_.stop();
    bool any_attached = false;
    for (auto& [id, worker] : workers_) {
        if (worker.attached && worker.output) {
            output_keeper_.keep(*worker.output, now);
            any_attached = true;
        }
    }
    if (any_attached)
        templates_.each_output([&](Output& output) { output_keeper_.keep(output, now); });
}

void Crew::watch(WorkerProcess& worker, Seconds now) {
    if (!worker.detached && worker.channel_closed && now - *worker.channel_closed > exit_lag)
        detach(worker);
    // One that waits for a lease gets no order, and the fleet may meet elsewhere in its release.
    if (worker.post.app->config.fleet.enabled && worker.post.worker->phase == policy::Phase::waiting &&
        worker.is_child)
        brokers_.learn(worker.post, worker.broker);
    if (worker.session_nice != 0 && os::set_session_nice(worker.process.pid, worker.session_nice))
        worker.session_nice = 0;
    if (worker.session_nice != 0)
        context_.plan_within(0.1);
    const Bytes limit = worker.post.pool->config.kill_memory;
    if (now - worker.looked_at < (limit > 0 || worker.detached ? 0.09 : 1))
        return;
    if (worker.detached) {
        worker.looked_at = now;
        const bool gone = !worker.is_child && !os::is_running(worker.process);
        hearing_.follow_record(worker);
        if (gone)
            return ended(worker,
                         {now, "ended, and only its own master could have seen how", !worker.is_busy()});
    }
    if (!worker.is_busy() || now - worker.post.worker->job.started < 0.05)
        return;
    worker.looked_at = now;
    note_subprocesses(worker);
    if (limit > 0) {
        std::vector<policy::Order> orders;
        policy::enforce_memory(worker.post, memory_held(worker, limit), orders, now);
        carry_out(orders);
    }
}

/// True once nothing is left, or nothing is to be killed.
bool Crew::sweep(WorkerProcess& worker, std::optional<ProcessTable>& table, Seconds now) {
    if (worker.process.pid == 0 || left_in_good_order(worker))
        return true;
    // A table from before its end could miss what it started last.
    if (!table || (worker.end && worker.end->at >= now))
        table.emplace();
    worker.subprocesses = table->remains_of(worker, worker.end && !worker.end->unwatched);
    for (const auto& process : worker.subprocesses)
        os::send_signal(process, SIGKILL);
    return worker.subprocesses.empty();
}

void Crew::report_gone(WorkerProcess& worker, bool swept, Seconds now) {
    const auto end = worker.end.value_or(WorkerProcess::End{});
    const Reason reason = policy::exit_reason(*worker.post.worker, worker.own_reason, end.clean);
    const auto cause = cause_of_end(worker, reason, end.how);
    worker.lines.finish();
    context_.write_events();
    if (!swept)
        context_.note(Level::error, worker.post,
                      fmt::format("KILL has not ended {} of its own, so its job is left to retry_after",
                                  count_of(std::ssize(worker.subprocesses), "task")));
    else if (worker.is_busy())
        reservations_.hand_back(worker, crash_mark(reason, cause));
    else if (left_in_good_order(worker))
        leftovers_.add(worker, now);
    if (worker.is_busy())
        context_.count_job(worker.post, worker.failed_on_timeout ? telemetry::failed : telemetry::died,
                           end.at, "", cause.substr(0, 300));
    context_.runtime.remove_worker(worker.token);
    if (!worker.cgroup.empty()) {
        spent_cgroups_.push_back(worker.cgroup);
        remove_empty(spent_cgroups_);
    }
    const auto post = worker.post;
    by_token_.erase(worker.token);
    workers_.erase(post.worker->id);
    policy::worker_gone(context_.host, post, reason, cause, now);
}

bool Crew::clear_up(Seconds now) {
    clearing_since_ = clearing_since_.value_or(now);
    auto left = ProcessTable().marked_orphans();
    for (const auto& cgroup : spent_cgroups_)
        std::ranges::copy(os::members_of(cgroup), std::back_inserter(left));
    for (const auto& process : left)
        os::send_signal(process, SIGKILL);
    remove_empty(spent_cgroups_);
    reap();
    return (left.empty() && !templates_.any_running()) || now - *clearing_since_ > sweep_timeout;
}

} // namespace drover::master
