#include "workers/exit_handler.hpp"

#include <csignal>

#include <fmt/core.h>

#include "base/text.hpp"
#include "os/clock.hpp"
#include "os/processes/cgroup.hpp"
#include "policy/workers/exits.hpp"

namespace drover::workers {
namespace {

using policy::Reason;

/// A process that KILL has not ended by then is stuck in the kernel.
constexpr Seconds kill_timeout = 10;

std::string cause_of_end(WorkerProcess& worker, Reason reason, const std::string& how) {
    if (!worker.why_killed.empty())
        return worker.why_killed;
    if (reason == Reason::timeout)
        return "ran past its timeout of " + format_duration(worker.state().job.timeout);
    auto words = reason == Reason::boot_failed ? worker.lines.take_boot_text() : "";
    if (!worker.last_words.empty())
        words = without_colours(worker.last_words);
    if (words.empty())
        return how;
    const char separator = words.find('\n') == std::string::npos ? ' ' : '\n';
    return fmt::format("{}:{}{}", how, separator, words);
}

/// True once none is left, or none is to be killed.
bool kill_subprocesses(WorkerProcess& worker, const WorkerEnd& end, std::optional<ProcessTable>& processes,
                       Seconds now) {
    if (worker.process.pid == 0 || policy::left_in_good_order(worker.state(), end.clean))
        return true;
    // A table from before its end could miss what it started last.
    if (!processes || end.at >= now)
        processes.emplace();
    worker.subprocesses = processes->remains_of(worker, !end.before_this_master);
    for (const auto& process : worker.subprocesses)
        os::send_signal(process, SIGKILL);
    return worker.subprocesses.empty();
}

} // namespace

ExitHandler::ExitHandler(policy::Ref<policy::Host> host, telemetry::EventLog& events, os::Ticker& ticker,
                         os::Reaper& reaper, const bridge::RuntimeDirectory& runtime, Templates& templates,
                         SharedOutputs& shared_outputs, MessageHandler& messages, HandBacks& hand_backs,
                         Cancellations& cancellations)
    : host_(host), events_(events), ticker_(ticker), reaper_(reaper), runtime_(runtime),
      templates_(templates), shared_outputs_(shared_outputs), messages_(messages), hand_backs_(hand_backs),
      cancellations_(cancellations), leftovers_(events, ticker) {}

void ExitHandler::child_exited(WorkerProcess& worker, const os::Exit& exit) {
    // Lines in a shared output find their worker by its pid, which works only until its end is noted.
    shared_outputs_.drain();
    process_ended(
        worker,
        {.at = os::now(), .how = exit.describe(), .clean = exit.is_success(), .signal = exit.signal()});
}

void ExitHandler::process_ended(WorkerProcess& worker, WorkerEnd end) {
    worker.awaited.reset();
    templates_.forget_request(worker.template_token, worker.token);
    if (worker.channel)
        worker.channel->drain();
    worker.channel.reset();
    if (worker.output)
        worker.output->drain();
    worker.output.reset();
    if (worker.attached)
        messages_.follow_record(worker);
    if (policy::may_have_locked_opcache(worker.state(), worker.own_reason, end.signal))
        templates_.replace(worker.template_token, Templates::Fault::locked);
    worker.end = std::move(end);
    ticker_.tick_now();
}

bool ExitHandler::finish(WorkerProcess& worker, std::optional<ProcessTable>& processes, Seconds now) {
    if (!worker.end)
        return false;
    const WorkerEnd& end = *worker.end;
    const bool all_ended = kill_subprocesses(worker, end, processes, now);
    if (!all_ended && now - end.at <= kill_timeout) {
        ticker_.tick_soon();
        return false;
    }
    report_gone(worker, end, all_ended, now);
    return true;
}

void ExitHandler::report_gone(WorkerProcess& worker, const WorkerEnd& end, bool all_ended, Seconds now) {
    const Reason reason = policy::exit_reason(worker.state(), worker.own_reason, end.clean);
    const auto cause = cause_of_end(worker, reason, end.how);
    worker.lines.finish();
    events_.write_policy_events();
    if (worker.cancellation)
        pass_on_cancellation(worker, *worker.cancellation);
    else if (!all_ended)
        events_.add(
            Level::error, worker.ref.origin(),
            fmt::format(
                "{} of its subprocesses did not end after KILL, so its job returns only after retry_after",
                std::ssize(worker.subprocesses)));
    else if (worker.is_busy())
        hand_backs_.add(worker, reason, cause);
    else if (policy::left_in_good_order(worker.state(), end.clean))
        leftovers_.add(worker, !end.before_this_master, now);
    count_last_job(worker, end, cause);
    runtime_.remove_files(worker.token);
    if (!worker.cgroup.empty()) {
        old_cgroups_.push_back(worker.cgroup);
        remove_empty_cgroups();
    }
    policy::worker_gone(host_, worker.ref, reason, cause, now);
}

void ExitHandler::pass_on_cancellation(WorkerProcess& worker, Cancellation cancellation) {
    // Its report of the job's end can arrive between the last look and the kill.
    if (!worker.is_busy())
        return cancellation.answer({false, job_has_ended});
    cancellations_.add(worker, std::move(cancellation));
}

void ExitHandler::count_last_job(const WorkerProcess& worker, const WorkerEnd& end,
                                 const std::string& cause) {
    const os::Fd details = runtime_.read_details(worker.token);
    if (const auto last = details ? bridge::read_last_job(details) : std::nullopt)
        return messages_.count_unreported_job(worker, *last);
    if (!worker.is_busy())
        return;
    const bool has_failed = worker.failed_on_timeout || worker.cancellation;
    messages_.count_job(worker, {.outcome = has_failed ? JobOutcome::failed : JobOutcome::died,
                                 .memory = std::max(worker.memory_in_job, worker.state().memory),
                                 .at = end.at,
                                 .tags = worker.attempt.tags,
                                 .error = cause.substr(0, 300)});
}

void ExitHandler::remove_empty_cgroups() {
    std::vector<std::string> in_use;
    for (auto& cgroup : old_cgroups_) {
        const bool removed = rmdir(cgroup.c_str()) == 0;
        if (!removed && errno == EBUSY)
            in_use.push_back(std::move(cgroup));
    }
    old_cgroups_ = std::move(in_use);
}

bool ExitHandler::clear_up(Seconds now) {
    clearing_since_ = clearing_since_.value_or(now);
    auto left = ProcessTable().marked_orphans();
    for (const auto& cgroup : old_cgroups_)
        std::ranges::copy(os::members_of(cgroup), std::back_inserter(left));
    for (const auto& process : left)
        os::send_signal(process, SIGKILL);
    remove_empty_cgroups();
    reaper_.reap();
    return (left.empty() && !reaper_.awaits_killed()) || now - *clearing_since_ > kill_timeout;
}

} // namespace drover::workers
