#include "jobs/history/searches.hpp"

#include <csignal>

#include <fmt/core.h>

#include "base/text.hpp"
#include "jobs/history/helpers.hpp"
#include "os/clock.hpp"
#include "os/files.hpp"

namespace drover::jobs {
namespace {

/// For each app, and again for its searches by id. So a slow search holds up neither another app nor `jobs
/// show`.
constexpr long searches_at_once = 2;
constexpr long searches_of_an_app = 32;
/// From the request. A process that a hanging disk keeps from dying is then given up too.
constexpr Seconds search_timeout = 60;
constexpr Seconds timeout_by_id = 10;
constexpr std::size_t search_answer_limit = 16 << 20;

} // namespace

void HistorySearches::ask(const std::string& app, const Options& options, Answer answer) {
    if (!recorder_.is_on())
        throw control::CommandError(control::failed,
                                    "no history is kept, because the configuration has `history: false`");
    if (std::ranges::count(tasks_, app, &Task::app) >= searches_of_an_app)
        throw control::CommandError(control::failed,
                                    "too many searches of the history are waiting; try again later");
    const auto task = tasks_.emplace(tasks_.end());
    ++last_number_;
    task->number = last_number_;
    task->app = app;
    task->options = options;
    task->answer = std::move(answer);
    const Seconds timeout = task->is_by_id() ? timeout_by_id : search_timeout;
    const auto give_up = [this, task, timeout] {
        finish(task,
               {control::failed, "the search of the history did not end in " + format_duration(timeout)});
    };
    task->deadline.emplace(reaper_.loop(), give_up).start(timeout);
    recorder_.when_written([this, number = task->number] {
        for (Task& each : tasks_)
            each.may_start = each.may_start || each.number == number;
        start_next();
    });
}

void HistorySearches::start_next() {
    const auto has_its_turn = [&](const Task& task) {
        const auto is_ahead = [&](const Task& other) {
            return other.process && other.app == task.app && other.is_by_id() == task.is_by_id();
        };
        return task.may_start && !task.process && std::ranges::count_if(tasks_, is_ahead) < searches_at_once;
    };
    if (const auto next = std::ranges::find_if(tasks_, has_its_turn); next != tasks_.end())
        start(next);
}

void HistorySearches::start(std::list<Task>::iterator task) {
    const auto on_exit = [this, task](const os::Exit& exit) {
        if (exit.is_success())
            return finish(task, {control::done, os::read_file(task->result.get(), search_answer_limit)});
        const auto why = exit.code() ? std::string(trim(exit.output)) : "the search " + exit.failure();
        finish(task,
               {control::failed, fmt::format("cannot read the history in {}: {}", recorder_.path(), why)});
    };
    try {
        const SearchRequest request{task->app, task->options, os::unix_time() - recorder_.settings().keep};
        const auto input = os::memory_file(to_line(Archive::write(request)));
        task->result = os::memory_file();
        auto command = os::own_command({search_history_command, recorder_.path()}, input.get());
        command.extra = task->result.get();
        command.orphan_signal = SIGKILL;
        task->process.emplace(reaper_, command, os::Child::Options{.on_exit = on_exit});
    } catch (const std::system_error& error) {
        finish(task, {control::failed, std::string("cannot ") + error.what()});
    }
}

void HistorySearches::finish(std::list<Task>::iterator task, const control::Reply& reply) {
    const auto answer = std::move(task->answer);
    tasks_.erase(task);
    answer(reply);
    start_next();
}

} // namespace drover::jobs
