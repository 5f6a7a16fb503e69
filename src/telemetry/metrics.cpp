#include "telemetry/metrics.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "os/clock.hpp"

namespace drover::master {
namespace {

struct Family {
    const char* name;
    const char* type;
    const char* help;
};

constexpr std::array<Family, 22> families{{
    {"build_info", "gauge", "Always 1, with the version as a label."},
    {"uptime_seconds", "gauge", "Time since the master started."},
    {"log_lines_dropped_total", "counter", "Lines of the log that could not be written."},
    {"alerts_firing", "gauge", "Drover's own alerts that fire now."},
    {"jobs_total", "counter", "Attempts at jobs that have ended."},
    {"job_wait_seconds", "histogram", "Time from a job's becoming ready to its start."},
    {"job_run_seconds", "histogram", "Time from a job's start to its end."},
    {"queue_jobs", "gauge", "Jobs that are ready or delayed in the broker, or running on this host."},
    {"queue_oldest_wait_seconds", "gauge", "How long the oldest ready job has waited."},
    {"workers", "gauge", "Workers by state."},
    {"worker_exits_total", "counter", "Workers that have ended, by reason."},
    {"pool_memory_bytes", "gauge", "Private memory of the workers after their last jobs."},
    {"pool_max_workers", "gauge", "The pool's max_workers."},
    {"pool_demand", "gauge", "Jobs that run on this host, and its share of those that could start."},
    {"pool_paused", "gauge", "Whether the pool is paused."},
    {"pool_boot_failures", "gauge", "Boots that have failed in a row."},
    {"pool_depth_known", "gauge", "Whether the broker tells the depth of the pool's queues."},
    {"app_generation", "gauge", "Rises with each deploy."},
    {"app_deploy_refused", "gauge", "Whether the last deploy was refused."},
    {"program_wanted_processes", "gauge", "Processes that the program should have."},
    {"program_processes", "gauge", "Processes that the program has."},
    {"program_starts_total", "counter", "Starts of the program's processes."},
}};

std::string label(const char* name, const std::string& value) {
    std::string text = std::string(name) + "=\"";
    for (const char c : printable(value))
        text += c == '\\' || c == '"' ? std::string{'\\', c} : std::string{c};
    return text + '"';
}

class Page {
public:
    explicit Page(const Parts& from) : from_(from) {}

    std::string text() {
        const Context& context = from_.context;
        add("build_info", {label("version", DROVER_VERSION)}, 1);
        add("uptime_seconds", {}, now_ - context.settings.started);
        add("log_lines_dropped_total", {}, context.log.dropped());
        add("alerts_firing", {}, from_.monitor.alerts.size());
        for (const auto& [key, totals] : context.figures.totals)
            add_jobs(join({label("app", key[0]), label("queue", key[2])}, ","), totals);
        for (const auto& [name, app] : context.host.apps) {
            add("app_generation", {label("app", name)}, app.current.id);
            add("app_deploy_refused", {label("app", name)}, app.refusal.generation != 0 ? 1 : 0);
            for (const auto& [pool_name, pool] : app.pools) {
                const auto labels = join({label("app", name), label("pool", pool_name)}, ",");
                add_pool(labels, pool);
                add_queues(labels, name, pool);
            }
        }
        for (const auto& entry : from_.programs.state)
            add_program(entry.second);
        std::string page;
        for (const auto& [name, type, help] : families) {
            if (lines_.contains(name))
                page += fmt::format("# HELP drover_{0} {1}\n# TYPE drover_{0} {2}\n{3}", name, help, type,
                                    lines_[name]);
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

    void add_jobs(const std::string& labels, const telemetry::Totals& totals) {
        for (std::size_t i = 0; i < totals.outcomes.size(); ++i)
            add("jobs_total", {labels, label("outcome", telemetry::outcome_names.at(i))},
                totals.outcomes.at(i));
        for (const auto& [family, spans] :
             {std::pair{"job_wait_seconds", &totals.wait}, {"job_run_seconds", &totals.run}}) {
            const auto& bounds = telemetry::CumulativeHistogram::bounds;
            std::int64_t count = 0;
            for (std::size_t i = 0; i < spans->counts.size(); ++i)
                add(family,
                    {labels, label("le", i < bounds.size() ? fmt::format("{}", bounds.at(i)) : "+Inf")},
                    count += spans->counts.at(i), "_bucket");
            add(family, {labels}, spans->sum, "_sum");
            add(family, {labels}, count, "_count");
        }
    }

    void add_pool(const std::string& labels, const policy::Pool& pool) {
        std::map<std::string, int> states{{"booting", 0}, {"standby", 0}, {"idle", 0}, {"busy", 0}};
        Bytes memory = 0;
        for (const auto& [id, worker] : pool.workers) {
            ++states[name_of(worker.phase)];
            memory += worker.memory;
        }
        for (const auto& [state, count] : states)
            add("workers", {labels, label("state", state)}, count);
        // Each reason is there from the start, so that a rate sees its first exit.
        for (int i = 1; i <= static_cast<int>(policy::Reason::crash); ++i) {
            const char* reason = name_of(static_cast<policy::Reason>(i));
            add("worker_exits_total", {labels, label("reason", reason)},
                pool.exits.contains(reason) ? pool.exits.at(reason) : 0);
        }
        const double waiting = pool.is_paused() ? 0 : static_cast<double>(pool.waiting());
        add("pool_demand", {labels}, states["busy"] + waiting / pool.fleet.hosts);
        add("pool_memory_bytes", {labels}, memory);
        add("pool_max_workers", {labels}, pool.config.max_workers);
        add("pool_paused", {labels}, pool.is_paused() ? 1 : 0);
        add("pool_boot_failures", {labels}, pool.boot_failures);
        if (pool.depth != policy::Depth::pending)
            add("pool_depth_known", {labels}, pool.depth == policy::Depth::known ? 1 : 0);
    }

    void add_queues(const std::string& labels, const std::string& app, const policy::Pool& pool) {
        struct Depth {
            std::map<std::string, std::int64_t> jobs;
            Seconds oldest = 0;
        };
        std::map<std::string, Depth> depths;
        auto running = pool.running_by_queue();
        for (const auto& [name, queue] : pool.queues) {
            if (name.find('*') != std::string::npos)
                continue;
            const auto& totals = from_.context.figures.totals;
            const bool has_name = totals.contains({app, "", name}) ||
                                  totals.size() + depths.size() < telemetry::Figures::name_limit;
            Depth& depth = depths[has_name ? name : telemetry::Figures::other];
            depth.jobs["running"] += running[name];
            if (pool.depth != policy::Depth::known)
                continue;
            depth.jobs["ready"] += queue.waiting;
            depth.oldest = std::max(depth.oldest, queue.oldest_wait(now_, os::unix_time()));
            if (queue.delayed >= 0)
                depth.jobs["delayed"] += queue.delayed;
        }
        for (const auto& [name, depth] : depths) {
            for (const auto& [state, count] : depth.jobs)
                add("queue_jobs", {labels, label("queue", name), label("state", state)}, count);
            if (pool.depth == policy::Depth::known)
                add("queue_oldest_wait_seconds", {labels, label("queue", name)}, depth.oldest);
        }
    }

    void add_program(const policy::Program& program) {
        const std::vector labels{label("app", program.app), label("program", program.config.name)};
        int wanted = 0;
        int running = 0;
        int starts = 0;
        for (const auto& [number, instance] : program.instances) {
            wanted += program.wanted && !instance.finished ? 1 : 0;
            running += instance.running ? 1 : 0;
            starts += instance.starts;
        }
        add("program_wanted_processes", labels, wanted);
        add("program_processes", labels, running);
        add("program_starts_total", labels, starts);
    }

    const Parts& from_;
    Seconds now_ = os::now();
    std::map<std::string, std::string> lines_;
};

} // namespace

std::string metrics_text(const Parts& from) {
    return Page(from).text();
}

} // namespace drover::master
