#include "telemetry/metrics.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"

namespace drover::telemetry {
namespace {

struct Family {
    const char* name;
    const char* type;
    const char* help;
};

constexpr std::array<Family, 34> families{{
    {"build_info", "gauge", "Always 1, with the version as a label."},
    {"uptime_seconds", "gauge", "Time since the master started."},
    {"log_lines_dropped_total", "counter", "Lines of the log that could not be written."},
    {"alerts_firing", "gauge", "Drover's own alerts that fire now."},
    {"jobs_total", "counter", "Attempts at jobs that have ended."},
    {"job_wait_seconds", "histogram", "Time from a job's becoming ready to its start."},
    {"job_run_seconds", "histogram", "Time from a job's start to its end."},
    {"queue_jobs", "gauge", "Jobs that are ready, delayed or held in the broker, or running on this host."},
    {"queue_jobs_capped", "gauge", "1 while more jobs are ready than were counted."},
    {"app_jobs", "gauge",
     "Jobs that are ready or delayed in all of the app's queues, if each queue can be counted."},
    {"fleet_silent_hosts", "gauge", "Hosts of the fleet that have gone silent in the last 15 minutes."},
    {"queue_oldest_wait_seconds", "gauge", "How long the oldest ready job has waited."},
    {"workers", "gauge", "Workers by state."},
    {"worker_exits_total", "counter", "Workers that have ended, by reason."},
    {"pool_memory_bytes", "gauge", "Private memory of the workers after their last jobs."},
    {"pool_max_workers", "gauge", "The pool's max_workers."},
    {"pool_demand", "gauge", "Jobs that run on this host, and its share of those that could start."},
    {"pool_paused", "gauge", "Whether the pool is paused."},
    {"pool_boot_failures", "gauge", "Boots that have failed in a row."},
    {"pool_depth_known", "gauge", "Whether the jobs in the pool's queues can be counted."},
    {"app_generation", "gauge", "Rises with each deploy."},
    {"app_deploy_refused", "gauge", "Whether the last deploy was refused."},
    {"app_rolled_back", "gauge", "Whether the workers are rolled back to an earlier release."},
    {"held_jobs", "gauge",
     "Jobs that a pause, a limit or the breaker holds back. There is a series for each hold that is in "
     "force."},
    {"hold_age_seconds", "gauge", "For how long the hold has been in force."},
    {"hold_remaining_seconds", "gauge", "Time until the hold ends, or next lets a job start."},
    {"program_wanted_processes", "gauge", "Processes that the program should have."},
    {"program_processes", "gauge", "Processes that the program has."},
    {"program_starts_total", "counter", "Starts of the program's processes."},
    {"schedule_last_minute_timestamp_seconds", "gauge",
     "The last minute for which the scheduler was started."},
    {"task_runs_total", "counter",
     "Times that a scheduled task has ended, or was skipped or missed, on this host."},
    {"task_running", "gauge", "Runs of the task that are under way on this host."},
    {"task_last_duration_seconds", "gauge", "How long the task's last run took."},
    {"task_last_success_timestamp_seconds", "gauge", "When the task last succeeded."},
}};

std::string label(const char* name, const std::string& value) {
    std::string text = std::string(name) + "=\"";
    for (const char c : printable(value))
        text += c == '\\' || c == '"' ? std::string{'\\', c} : std::string{c};
    return text + '"';
}

/// The metrics have no state of their own for a worker that is stuck in a pop.
WorkerState state_for_metrics(const WorkerSnapshot& worker) {
    return worker.state == WorkerState::stuck ? WorkerState::idle : worker.state;
}

class Page {
public:
    explicit Page(const Statistics& statistics) : statistics_(statistics) {}

    void add_master(const Snapshot& snapshot) {
        add("build_info", {label("version", snapshot.version)}, 1);
        add("uptime_seconds", {}, snapshot.uptime);
        add("log_lines_dropped_total", {}, snapshot.log_lines_dropped);
        add("alerts_firing", {}, snapshot.alerts.size());
        for (const auto& [key, totals] : statistics_.totals)
            add_jobs(join({label("app", key[0]), label("queue", key[2])}, ","), totals);
        for (const auto& app : snapshot.apps)
            add_app(app);
        for (const auto& program : snapshot.programs)
            add_program("", program);
        for (const auto& [app, programs] : snapshot.programs_of_removed_apps) {
            for (const auto& program : programs)
                add_program(app, program);
        }
    }

    [[nodiscard]] std::string text() const {
        std::string page;
        for (const auto& [name, type, help] : families) {
            if (lines_.contains(name))
                page += fmt::format("# HELP drover_{0} {1}\n# TYPE drover_{0} {2}\n{3}", name, help, type,
                                    lines_.at(name));
        }
        return page;
    }

private:
    template <class Number>
    void add(const char* family, const std::vector<std::string>& labels, Number value,
             const char* suffix = "") {
        const auto braced = labels.empty() ? "" : fmt::format("{{{}}}", join(labels, ","));
        lines_[family] += fmt::format("drover_{}{}{} {}\n", family, suffix, braced, value);
    }

    void add_jobs(const std::string& labels, const Totals& totals) {
        for (const JobOutcome outcome : job_outcomes)
            add("jobs_total", {labels, label("outcome", name_of(outcome))}, totals.outcomes[outcome]);
        add_histogram("job_wait_seconds", labels, totals.wait);
        add_histogram("job_run_seconds", labels, totals.run);
    }

    void add_histogram(const char* family, const std::string& labels, const CumulativeHistogram& histogram) {
        const auto& bounds = CumulativeHistogram::bounds;
        std::int64_t count = 0;
        for (std::size_t i = 0; i < histogram.counts.size(); ++i) {
            count += histogram.counts.at(i);
            const auto bound = i < bounds.size() ? fmt::format("{}", bounds.at(i)) : "+Inf";
            add(family, {labels, label("le", bound)}, count, "_bucket");
        }
        add(family, {labels}, histogram.sum, "_sum");
        add(family, {labels}, count, "_count");
    }

    void add_app(const AppSnapshot& app) {
        add("app_generation", {label("app", app.name)}, app.generation);
        add("app_deploy_refused", {label("app", app.name)}, app.refused ? 1 : 0);
        add("app_rolled_back", {label("app", app.name)}, app.rollback ? 1 : 0);
        if (app.totals)
            add_totals(app.name, *app.totals);
        if (app.fleet && app.fleet->knows_silent_hosts)
            add("fleet_silent_hosts", {label("app", app.name)}, app.fleet->silent_hosts.size());
        for (const auto& hold : app.holds)
            add_hold(app.name, hold);
        for (const auto& pool : app.pools) {
            const auto labels = join({label("app", app.name), label("pool", pool.name)}, ",");
            add_pool(labels, pool);
            add_queues(labels, app.name, pool);
        }
        for (const auto& program : app.programs)
            add_program(app.name, program);
        if (app.schedule)
            add_schedule(app.name, *app.schedule);
    }

    void add_totals(const std::string& app, const TotalsSnapshot& totals) {
        if (totals.waiting && totals.unknown_queues == 0)
            add("app_jobs", {label("app", app), label("state", "ready")}, *totals.waiting);
        if (totals.delayed)
            add("app_jobs", {label("app", app), label("state", "delayed")}, *totals.delayed);
    }

    void add_schedule(const std::string& app, const ScheduleSnapshot& schedule) {
        add("schedule_last_minute_timestamp_seconds", {label("app", app)}, schedule.last_minute);
        for (const auto& task : schedule.tasks) {
            const auto labels = join({label("app", app), label("task", task.name)}, ",");
            for (const auto& [outcome, count] : task.outcomes)
                add("task_runs_total", {labels, label("outcome", outcome)}, count);
            add("task_running", {labels},
                std::ranges::count(schedule.running, task.name, &RunningTaskSnapshot::name));
            if (task.last_duration)
                add("task_last_duration_seconds", {labels}, *task.last_duration);
            if (task.last_success > 0)
                add("task_last_success_timestamp_seconds", {labels}, task.last_success);
        }
    }

    void add_hold(const std::string& app, const HoldSnapshot& hold) {
        const std::vector labels{label("app", app),
                                 label("reason", hold.reason),
                                 label("pool", hold.pool.value_or("")),
                                 label("queue", hold.queue.value_or("")),
                                 label("class", hold.job_class.value_or("")),
                                 label("scope", hold.by_fleet ? "fleet" : "host")};
        if (hold.jobs)
            add("held_jobs", labels, *hold.jobs);
        add("hold_age_seconds", labels, hold.age);
        if (hold.time_left)
            add("hold_remaining_seconds", labels, *hold.time_left);
    }

    void add_pool(const std::string& labels, const PoolSnapshot& pool) {
        std::map<WorkerState, int> workers;
        Bytes memory = 0;
        for (const auto& worker : pool.workers) {
            ++workers[state_for_metrics(worker)];
            memory += worker.memory;
        }
        for (const auto state :
             {WorkerState::booting, WorkerState::busy, WorkerState::idle, WorkerState::standby})
            add("workers", {labels, label("state", name_of(state))}, workers[state]);
        // Each reason is there from the start, so that a rate sees its first exit.
        for (const auto reason : policy::exit_reasons()) {
            const char* name = name_of(reason);
            add("worker_exits_total", {labels, label("reason", name)},
                pool.exits.contains(name) ? pool.exits.at(name) : 0);
        }
        const double own_share = static_cast<double>(pool.startable_jobs) / pool.fleet_hosts;
        // An autoscaler keeps its size while this is missing, and would shrink if it were 0.
        if (pool.has_depth() || pool.is_paused)
            add("pool_demand", {labels}, workers[WorkerState::busy] + own_share);
        add("pool_memory_bytes", {labels}, memory);
        add("pool_max_workers", {labels}, pool.max_workers);
        add("pool_paused", {labels}, pool.is_paused ? 1 : 0);
        add("pool_boot_failures", {labels}, pool.boot_failures);
        if (pool.depth != DepthSource::pending)
            add("pool_depth_known", {labels}, pool.has_depth() ? 1 : 0);
    }

    void add_queues(const std::string& labels, const std::string& app, const PoolSnapshot& pool) {
        struct Sum {
            std::map<std::string, std::int64_t> jobs; ///< By the label `state`.
            Seconds oldest_wait = 0;
            bool is_capped = false;
        };
        // In the order of their names, so that the same queues keep their own label from one scrape to the
        // next.
        std::map<std::string, const QueueSnapshot*> queues;
        for (const auto& queue : pool.queues) {
            if (queue.name.find('*') == std::string::npos)
                queues[queue.name] = &queue;
        }
        const auto& totals = statistics_.totals;
        std::map<std::string, Sum> sums;
        for (const auto& [name, queue] : queues) {
            const bool has_label =
                totals.contains({app, "", name}) || totals.size() + sums.size() < Statistics::label_limit;
            Sum& sum = sums[has_label ? name : Statistics::other];
            sum.jobs["running"] += queue->running;
            if (queue->waiting)
                sum.jobs["ready"] += *queue->waiting;
            if (queue->delayed)
                sum.jobs["delayed"] += *queue->delayed;
            if (const auto held = queue->held.value_or(0); held > 0)
                sum.jobs["held"] += held;
            sum.is_capped = sum.is_capped || queue->waiting_capped;
            sum.oldest_wait = std::max(sum.oldest_wait, queue->oldest_wait.value_or(0));
        }
        for (const auto& [name, sum] : sums) {
            for (const auto& [state, count] : sum.jobs)
                add("queue_jobs", {labels, label("queue", name), label("state", state)}, count);
            if (sum.is_capped)
                add("queue_jobs_capped", {labels, label("queue", name)}, 1);
            if (pool.has_depth())
                add("queue_oldest_wait_seconds", {labels, label("queue", name)}, sum.oldest_wait);
        }
    }

    void add_program(const std::string& app, const ProgramSnapshot& program) {
        const std::vector labels{label("app", app), label("program", program.name)};
        int wanted = 0;
        int running = 0;
        int starts = 0;
        for (const auto& process : program.processes) {
            wanted += process.is_wanted ? 1 : 0;
            running += process.age ? 1 : 0;
            starts += process.starts;
        }
        add("program_wanted_processes", labels, wanted);
        add("program_processes", labels, running);
        add("program_starts_total", labels, starts);
    }

    const Statistics& statistics_;
    std::map<std::string, std::string> lines_; ///< By family.
};

} // namespace

std::string metrics_text(const Snapshot& snapshot, const Statistics& statistics) {
    Page page(statistics);
    page.add_master(snapshot);
    return page.text();
}

} // namespace drover::telemetry
