#include "schedule/run_watcher.hpp"

#include <algorithm>

#include <unistd.h>

#include "base/text.hpp"
#include "bridge/protocol/schedule.hpp"
#include "workers/subprocesses/process_table.hpp"

namespace drover::schedule {
namespace {

/// Holds the number of the task that has started a process. TaskReporter.php sets it.
constexpr const char* task_variable = "DROVER_TASK";
/// So that an app which fills the file cannot hold up the master. The rest is read at the next tick.
constexpr int reads_in_turn = 8;

enum class Reading { no_news, complete, unfinished };

Reading read_reports(RunProcess& run, const policy::RunRef& ref) {
    const auto before = run.report_read;
    std::string buffer(bridge::run_report_limit, '\0');
    for (int reads = 0; reads < reads_in_turn; ++reads) {
        const auto got = pread(run.report.get(), buffer.data(), buffer.size(), run.report_read);
        std::string_view rest(buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(got, 0)));
        const bool is_full = rest.size() == buffer.size();
        if (is_full && rest.find('\n') == std::string_view::npos)
            run.report_read += got;
        for (auto end = rest.find('\n'); end != std::string_view::npos; end = rest.find('\n')) {
            if (const auto report = bridge::parse_run_report(rest.substr(0, end)))
                policy::take_report(ref, *report);
            policy::count_finished_tasks(ref);
            rest.remove_prefix(end + 1);
            run.report_read += static_cast<std::int64_t>(end) + 1;
        }
        if (!is_full)
            return run.report_read == before ? Reading::no_news : Reading::complete;
    }
    return Reading::unfinished;
}

/// A process that has no mark, as after it has set its title, counts for its parent's task. If that is not
/// known either, it may be any task's.
std::vector<os::Process> processes_of_task(const RunInfo& run, int number) {
    auto processes = processes_of(run);
    std::ranges::sort(processes, {}, &os::Process::started);
    std::map<pid_t, std::string> marks;
    std::vector<os::Process> found;
    for (const auto& process : processes) {
        if (process.pid == run.process.pid)
            continue;
        auto mark = os::initial_variable(process.pid, task_variable);
        if (mark.empty())
            mark = marks[process.parent];
        marks[process.pid] = mark;
        if (mark.empty() || mark == std::to_string(number))
            found.push_back(process);
    }
    return found;
}

bool has_processes(RunProcess& run, int number) {
    auto& seen = run.task_processes[number];
    if (std::ranges::any_of(seen, os::is_running))
        return true;
    seen = processes_of_task(run, number);
    // One look can miss a process whose parent ends during it.
    if (seen.empty())
        seen = processes_of_task(run, number);
    return !seen.empty();
}

std::vector<int> tasks_without_processes(RunProcess& run, const policy::Run& state) {
    std::erase_if(run.task_processes, [&](const auto& entry) { return !state.tasks.contains(entry.first); });
    std::vector<int> numbers;
    for (const auto& [number, task] : state.tasks) {
        if (policy::needs_look(state, task) && !has_processes(run, number))
            numbers.push_back(number);
    }
    return numbers;
}

void report_end(RunProcess& run, const policy::RunRef& ref, std::string failure) {
    if (run.output)
        run.output->drain();
    if (ref.run.stage != policy::RunStage::running && !failure.empty()) {
        if (const auto printed = run.lines.take_boot_text(); !printed.empty())
            failure += ": " + printable_lines(printed.substr(0, 1000));
    }
    run.lines.finish();
    policy::run_ended(ref, failure);
}

} // namespace

bool watch(RunProcess& run, const policy::RunRef& ref) {
    // What has ended is found first, so that the reports which are read next are its last.
    if (!run.is_child && !run.exit && !os::is_running(run.process))
        run.exit = "ended; its exit status is unknown, because an earlier master started it";
    const auto gone = tasks_without_processes(run, ref.run);
    const Reading reading = read_reports(run, ref);
    if (ref.run.stage == policy::RunStage::running)
        run.lines.end_boot();
    if (reading == Reading::unfinished)
        return true;
    for (const int number : gone)
        policy::task_processes_gone(ref, number);
    const bool has_just_ended = run.exit && !ref.run.end;
    if (has_just_ended)
        report_end(run, ref, *run.exit);
    policy::count_finished_tasks(ref);
    return reading != Reading::no_news || has_just_ended || !ref.ended.empty();
}

std::vector<os::Process> processes_of(const RunInfo& run) {
    const workers::WorkerInfo leader{.token = run.token, .process = run.process, .is_child = run.is_child};
    const bool knows_session = run.process.pid != 0 && (run.is_child || os::is_running(run.process));
    return workers::ProcessTable().remains_of(leader, knows_session);
}

} // namespace drover::schedule
