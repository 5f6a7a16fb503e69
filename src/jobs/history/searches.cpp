#include "jobs/history/searches.hpp"

#include <csignal>

#include <fmt/core.h>

#include "base/text.hpp"
#include "jobs/history/helpers.hpp"
#include "os/clock.hpp"
#include "os/files.hpp"

namespace drover::jobs {
namespace {

constexpr std::size_t searches_at_once = 4;
constexpr long searches_of_an_app = 32;
constexpr Seconds search_timeout = 60;
constexpr std::size_t search_answer_limit = 16 << 20;

} // namespace

void HistorySearches::ask(const std::string& app, const Options& options, Answer answer) {
    if (!recorder_.is_on())
        throw control::CommandError(control::failed,
                                    "no history is kept, since the file says `history: false`");
    if (std::ranges::count(tasks_, app, &Task::app) >= searches_of_an_app)
        throw control::CommandError(control::failed,
                                    "too many searches of the history are waiting; try again later");
    recorder_.when_written([this, app, options, answer = std::move(answer)] {
        Task& task = tasks_.emplace_back();
        task.app = app;
        task.options = options;
        task.answer = answer;
        start_waiting();
    });
}

void HistorySearches::start_waiting() {
    const auto waiting = std::ranges::find_if(tasks_, [](const Task& task) { return !task.process; });
    if (waiting != tasks_.end() &&
        static_cast<std::size_t>(std::distance(tasks_.begin(), waiting)) < searches_at_once)
        start(waiting);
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
        task->process.emplace(reaper_, command,
                              os::Child::Options{.on_exit = on_exit, .time_limit = search_timeout});
    } catch (const std::system_error& error) {
        finish(task, {control::failed, std::string("cannot ") + error.what()});
    }
}

void HistorySearches::finish(std::list<Task>::iterator task, const control::Reply& reply) {
    const auto answer = std::move(task->answer);
    tasks_.erase(task);
    answer(reply);
    start_waiting();
}

} // namespace drover::jobs
