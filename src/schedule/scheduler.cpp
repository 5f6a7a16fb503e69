#include "schedule/scheduler.hpp"

#include <algorithm>
#include <csignal>

#include <fmt/core.h>

#include "bridge/protocol/orders.hpp"
#include "bridge/protocol/schedule.hpp"
#include "control/protocol.hpp"
#include "os/clock.hpp"
#include "os/files.hpp"
#include "os/random.hpp"
#include "os/users.hpp"
#include "policy/deploy/rollout.hpp"
#include "policy/programs.hpp"
#include "policy/schedule/handover.hpp"
#include "schedule/run_watcher.hpp"

namespace drover::schedule {
namespace {

constexpr Seconds between_looks = 0.2;
/// A process that KILL has not ended by then is stuck in the kernel, or another user's.
constexpr Seconds kill_patience = 10;
/// The queue under which the history keeps a task's runs.
constexpr const char* history_queue = "(schedule)";

policy::Clocks read_clocks() {
    return {os::now(), os::unix_time()};
}

Origin origin_of(const RunInfo& run) {
    return {run.app, policy::scheduler_name, run.process.pid};
}

Answer answer_with(std::optional<policy::Result> result) {
    return std::make_shared<std::optional<policy::Result>>(std::move(result));
}

} // namespace

Scheduler::Scheduler(policy::Ref<policy::Host> host, telemetry::EventLog& events, os::Ticker& ticker,
                     os::Reaper& reaper, const bridge::RuntimeDirectory& runtime,
                     const os::StateFiles& state_files, bridge::ChannelRegistry& channels,
                     workers::Templates& templates, workers::SharedOutputs& shared_outputs,
                     fleet::Fleets& fleets, jobs::Recorder& history)
    : host_(host), events_(events), ticker_(ticker), runtime_(runtime), shared_outputs_(shared_outputs),
      history_(history), file_(schedules_, events, ticker, state_files), fleet_(schedules_, fleets, ticker),
      mutexes_(events, ticker, reaper, runtime.bridge_script()), output_keeper_(reaper, runtime.socket()),
      starter_(ticker, reaper, runtime, channels, templates, [this](RunProcess& run) { send_order(run); }) {}

void Scheduler::resume() {
    const auto held = file_.load(schedules_);
    for (const auto& file : runtime_.survivors(bridge::ProcessFile::Kind::run))
        adopt_survivor(file);
    // A run that has left no file has ended with its host, its container or its unit.
    for (const auto& [app, by_token] : held) {
        for (const auto& [token, mutexes] : by_token) {
            if (runs_.contains(token) ||
                (!token.empty() && !processes_of({.token = token, .is_child = false}).empty()))
                continue;
            for (const auto& mutex : mutexes)
                schedules_.at(app).stale_mutexes.push_back({mutex});
        }
    }
    if (!schedules_.empty())
        file_.changed();
}

void Scheduler::adopt_survivor(const bridge::ProcessFile& file) {
    auto state = Archive::read<policy::Run>(file.run.at("state"));
    state.generation = 0;
    schedules_[file.app].runs[file.token] = state;
    RunProcess& run = add({.token = file.token,
                           .app = file.app,
                           .user = os::account_of(file.uid, file.gid),
                           .release = file.release,
                           .process = {file.pid, file.started},
                           .is_child = false,
                           .report_read = file.run.at("report_read")});
    starter_.adopt(run, {});
    if (os::is_running(run.process) || !state.tasks.empty())
        events_.add(Level::info, origin_of(run),
                    "a run of the scheduler is still running from an earlier master");
}

RunProcess& Scheduler::add(const RunInfo& info) {
    const bool is_booting = state_of(info).stage != policy::RunStage::running;
    return runs_.emplace(info.token, RunProcess{info, events_.lines_of(origin_of(info), is_booting)})
        .first->second;
}

RunProcess& Scheduler::start(policy::Ref<policy::App> app, const policy::Run& run) {
    if (app->pools.empty())
        policy::follow_live_release(app, os::resolve(app->config.launch.directory));
    const bool is_proof = app->candidate && app->candidate->id == run.generation;
    const policy::Generation& generation = is_proof ? *app->candidate : app->current;
    const config::Launch& launch = generation.launch;
    const RunInfo info{os::random_token(), app->config.name, launch.user, launch.directory};
    schedules_[info.app].runs[info.token] = run;
    RunProcess& process = add(info);
    starter_.start(process, *app, generation);
    ticker_.tick_within(between_looks);
    return process;
}

/// Both files are written first. Whenever the master dies, the next one then neither repeats the minute nor
/// skips it.
void Scheduler::send_order(RunProcess& run) {
    policy::Run& state = state_of(run);
    policy::run_attached(schedules_.at(run.app), state, run.process.pid);
    write_process_file(run);
    if (state.may_repeat())
        file_.write_now();
    run.channel->send(bridge::attached_order() + bridge::run_order(state));
    ticker_.tick_soon();
}

void Scheduler::write_process_file(const RunProcess& run) {
    try {
        runtime_.write_process_file(
            {.kind = bridge::ProcessFile::Kind::run,
             .token = run.token,
             .app = run.app,
             .pool = policy::scheduler_name,
             .release = run.release,
             .uid = run.user.uid,
             .gid = run.user.gid,
             .pid = run.process.pid,
             .started = run.process.started,
             .run = {{"state", Archive::write(state_of(run))}, {"report_read", run.report_read}}});
    } catch (const std::system_error& error) {
        events_.add(Level::warning, origin_of(run),
                    "if the master restarts, it will not find this run of the scheduler: " +
                        error.code().message());
    }
}

void Scheduler::review() {
    const policy::Clocks clocks = read_clocks();
    for (auto next = runs_.begin(); next != runs_.end();) {
        const auto entry = next++;
        if (follow(entry->second, clocks))
            remove(entry->second);
    }
    for (const auto& [name, app] : host_->apps) {
        if (app.config.schedule.enabled && !app.removed)
            schedules_[name];
    }
    for (auto next = schedules_.begin(); next != schedules_.end();) {
        const auto entry = next++;
        review_app(entry->first, entry->second, clocks);
    }
    fleet_.review(clocks.now, host_->stopping);
    file_.write_if_due(clocks.now);
    keep_outputs(clocks.now);
    if (runs_.empty())
        return;
    ticker_.tick_within(between_looks);
    if (host_->stopping && !host_->stopping_now && !std::exchange(has_announced_wait_, true))
        announce_wait();
}

void Scheduler::announce_wait() {
    for (const auto& [token, run] : runs_) {
        for (const auto& [number, task] : state_of(run).tasks)
            events_.add(Level::info, origin_of(run), "stopping: waiting for the task " + task.name);
    }
}

bool Scheduler::follow(RunProcess& run, policy::Clocks clocks) {
    policy::Run& state = state_of(run);
    std::vector<policy::EndedTask> ended;
    const bool has_news = watch(run, {schedules_.at(run.app), state, ended, clocks});
    for (const auto& each : ended)
        record(run, each);
    if ((state.end && state.tasks.empty()) || clocks.now - run.killed_at.value_or(clocks.now) > kill_patience)
        return true;
    if (!has_news)
        return false;
    write_process_file(run);
    file_.changed();
    fleet_.tasks_changed(run.app);
    ticker_.tick_soon();
    return false;
}

void Scheduler::record(const RunProcess& run, const policy::EndedTask& ended) {
    const policy::TaskResult& result = ended.result;
    const bool is_bad = result.is_failure() || result.outcome == policy::TaskOutcome::missed;
    events_.add(is_bad ? Level::error : Level::info, origin_of(run), policy::describe(ended.name, result));
    ++recorded_tasks_;
    const jobs::JobFacts facts{.id = fmt::format("{}-{}", run.token, recorded_tasks_),
                               .job_class = ended.name,
                               .queue = history_queue,
                               .error = result.error + (result.output.empty() ? "" : "\n" + result.output),
                               .time = result.started + result.duration};
    jobs::Attempt attempt{facts,          run.app, policy::scheduler_name, 1, name_of(result.outcome),
                          result.duration};
    attempt.release = run.release;
    attempt.pid = run.process.pid;
    history_.add(std::move(attempt));
}

void Scheduler::remove(RunProcess& run) {
    const policy::Run& state = state_of(run);
    const auto result = state.result.value_or(policy::Result{false, "it was killed"});
    if (run.answer)
        *run.answer = result;
    if (const auto app = policy::find_app(host_, run.app)) {
        if (state.kind == policy::RunKind::listing)
            policy::listing_ended(host_, app, state.generation, result, os::now());
        if (state.has_listed)
            policy::scheduler_booted(app, state.started);
    }
    ticker_.tick_now();
    // A process that a task has left behind may go on printing.
    if (run.output) {
        run.output->drain();
        if (auto reader = run.output->open_read_only())
            shared_outputs_.add(std::move(reader), run.app);
    }
    run.lines.finish();
    // After a failed boot its minute is due again, which the next master must learn from one file or the
    // other.
    if (state.kind == policy::RunKind::minute && state.stage != policy::RunStage::running)
        file_.write_now();
    runtime_.remove_files(run.token);
    file_.changed();
    fleet_.tasks_changed(run.app);
    schedules_.at(run.app).runs.erase(run.token);
    runs_.erase(runs_.find(run.token));
}

void Scheduler::review_app(const std::string& name, policy::Schedule& schedule, policy::Clocks clocks) {
    const auto ref = policy::find_app(host_, name);
    const policy::App* app = ref ? &*ref : nullptr;
    const policy::Minute last_before = schedule.minutes.last;
    carry_out(name, policy::plan_schedule(schedule, *host_, app, clocks), clocks.now);
    if (schedule.minutes.last != last_before)
        file_.write_now();
    mutexes_.review(name, schedule, app, clocks);
    if (std::exchange(logged_problems_[name], schedule.problem) != schedule.problem &&
        !schedule.problem.empty())
        events_.add(Level::error, {name, policy::scheduler_name},
                    "no task is being run: " + schedule.problem);
    if (app && app->config.schedule.enabled)
        ticker_.tick_within(policy::time_to_next_minute(schedule, *app, clocks));
    if (app || !schedule.runs.empty() || !schedule.stale_mutexes.empty())
        return;
    mutexes_.forget(name);
    logged_problems_.erase(name);
    schedules_.erase(schedules_.find(name));
    file_.changed();
}

void Scheduler::carry_out(const std::string& name, const policy::SchedulePlan& plan, Seconds now) {
    for (const auto& token : plan.interrupt) {
        try {
            runtime_.create_interrupt(token);
        } catch (const std::system_error& error) {
            events_.add(Level::warning, origin_of(runs_.at(token)),
                        std::string("its sub-minute tasks go on until the minute ends: cannot ") +
                            error.what());
        }
    }
    for (const auto& token : plan.kill)
        kill(runs_.at(token), now);
    for (const auto& run : plan.starts)
        start(policy::find_app(host_, name), run);
    if (plan.claim)
        fleet_.claim(name, *plan.claim, now);
}

void Scheduler::kill(RunProcess& run, Seconds now) {
    run.killed_at = run.killed_at.value_or(now);
    if (run.process.pid == 0)
        return starter_.process_ended(run, "was never forked");
    os::send_signal(run.process, SIGKILL);
    for (const auto& process : processes_of(run))
        os::send_signal(process, SIGKILL);
}

void Scheduler::keep_outputs(Seconds now) {
    if (runs_.empty())
        return output_keeper_.stop();
    for (auto& [token, run] : runs_) {
        if (run.output && state_of(run).stage != policy::RunStage::starting)
            output_keeper_.keep(*run.output, run.output_kept_by, now);
    }
}

void Scheduler::close() {
    if (!schedules_.empty())
        file_.write_now();
}

Answer Scheduler::list_tasks(policy::Ref<policy::App> app) {
    const policy::Clocks clocks = read_clocks();
    const policy::Schedule& schedule = schedules_[app->config.name];
    if (policy::has_current_listing(schedule, *app, clocks) || host_->stopping || app->removed)
        return answer_with(policy::Result{});
    for (const auto& [token, run] : schedule.runs) {
        if (run.kind == policy::RunKind::listing && run.generation == app->current.id &&
            runs_.at(token).answer)
            return runs_.at(token).answer;
    }
    RunProcess& run = start(app, policy::run_on_request(policy::RunKind::listing, "", *app, clocks));
    run.answer = answer_with(std::nullopt);
    return run.answer;
}

Answer Scheduler::run_task(policy::Ref<policy::App> app, const std::string& task) {
    if (schedules_[app->config.name].runs.size() >= policy::run_limit / 2)
        throw control::CommandError(control::failed,
                                    "too many of this app's tasks are running; try again later");
    RunProcess& run =
        start(app, policy::run_on_request(policy::RunKind::one_task, task, *app, read_clocks()));
    run.answer = answer_with(std::nullopt);
    return run.answer;
}

bool Scheduler::is_busy() const {
    return fleet_.is_asking() ||
           std::ranges::any_of(schedules_, [](const auto& entry) { return policy::is_busy(entry.second); });
}

bool Scheduler::is_starting() const {
    return fleet_.is_asking() || std::ranges::any_of(runs_, [](const auto& entry) {
               return entry.second.awaited || (entry.second.channel && entry.second.channel->unsent() > 0);
           });
}

std::vector<std::string> Scheduler::releases_of(const std::string& app) const {
    std::vector<std::string> releases;
    for (const auto& [token, run] : runs_) {
        if (run.app == app)
            releases.push_back(run.release);
    }
    return releases;
}

bool Scheduler::has_run_before(const std::string& app, int generation) const {
    const auto is_older = [&](const auto& entry) { return entry.second.generation < generation; };
    return schedules_.contains(app) && std::ranges::any_of(schedules_.at(app).runs, is_older);
}

void Scheduler::prepare_upgrade() {
    output_keeper_.stop();
    mutexes_.drop_requests();
    close();
}

Scheduler::Saved Scheduler::save() const {
    Saved saved{schedules_};
    for (const auto& [token, run] : runs_)
        saved.runs.push_back({run, run.output ? run.output->fd() : -1, run.lines.unfinished()});
    return saved;
}

void Scheduler::restore(const Saved& saved) {
    schedules_ = saved.schedules;
    for (const auto& [info, output, unfinished_line] : saved.runs) {
        RunProcess& run = add(info);
        starter_.adopt(run, os::inherit(output));
        run.lines.add(unfinished_line);
    }
}

std::vector<int> Scheduler::Saved::descriptors() const {
    std::vector<int> all;
    all.reserve(runs.size());
    for (const auto& run : runs)
        all.push_back(run.output);
    return all;
}

} // namespace drover::schedule
