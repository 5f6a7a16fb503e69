#include "jobs/store_requests.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "bridge/command.hpp"

namespace drover::jobs {
namespace {

constexpr long tasks_of_an_app = 32;
constexpr int readers_of_an_app = 3;
/// So that an app's changes are made in the order in which they were asked for.
constexpr int writers_of_an_app = 1;
/// Enough to count a long queue, and less than the web server waits.
constexpr Seconds read_timeout = 280;
constexpr Seconds write_timeout = 3600;
constexpr std::size_t answer_limit = 4 << 20;
constexpr Seconds between_prunes = 3600;
constexpr Seconds between_looks_at_callers = 0.1;

} // namespace

control::Reply StoreAnswer::reply() const {
    if (text.size() > answer_limit)
        return {control::failed, "the app answered with more than 4M"};
    if (is_unfinished())
        return {control::failed,
                "the app's process ended half-way" + (failure.empty() ? "" : " (" + failure + ")")};
    if (text.empty())
        return {control::failed, failure.empty() ? "the app did not answer" : "the app " + failure};
    return {failure.empty() ? control::done : control::failed, text};
}

StoreRequests::StoreRequests(const policy::Host& host, telemetry::EventLog& events, os::Ticker& ticker,
                             os::Reaper& reaper, std::string bridge_script)
    : host_(host), events_(events), ticker_(ticker), reaper_(reaper),
      bridge_script_(std::move(bridge_script)) {}

void StoreRequests::require_room(const std::string& app) const {
    if (std::ranges::count(tasks_, app, &Task::app) >= tasks_of_an_app)
        throw control::CommandError(control::failed,
                                    "too many requests about this app's jobs are waiting; try again later");
}

void StoreRequests::ask(Request request) {
    require_room(request.app);
    tasks_.push_back({std::move(request)});
    ticker_.tick_now();
}

std::string StoreRequests::progress_of(const std::string& app, const std::string& token) const {
    for (const Task& task : tasks_) {
        if (task.app == app && task.token == token && task.process)
            return task.process->progress();
    }
    return "";
}

bool StoreRequests::stop(const std::string& app, const std::string& token) {
    const auto is_it = [&](const Task& task) { return task.app == app && task.token == token; };
    const auto task = std::ranges::find_if(tasks_, is_it);
    if (task == tasks_.end())
        return false;
    end_early(task);
    return true;
}

void StoreRequests::end_early(std::list<Task>::iterator task) {
    if (!task->process || task->access == Access::read)
        return finish(task, {.failure = "was stopped before it had changed anything"});
    if (!task->must_stop)
        task->process->ask_to_stop();
    task->must_stop = true;
}

void StoreRequests::review(Seconds now) {
    for (const auto& [name, app] : host_.apps)
        prune_if_due(app, now);
    std::map<std::pair<std::string, Access>, int> ahead;
    for (auto next = tasks_.begin(); next != tasks_.end();) {
        const auto task = next++;
        const int at_once = task->access == Access::write ? writers_of_an_app : readers_of_an_app;
        int& others = ahead[{task->app, task->access}];
        const bool has_its_turn = others < at_once;
        ++others;
        if (!task->is_wanted())
            end_early(task);
        else if (has_its_turn && !task->process)
            start(task);
    }
    if (!tasks_.empty())
        ticker_.tick_within(between_looks_at_callers);
}

void StoreRequests::prune_if_due(const policy::App& app, Seconds now) {
    const config::Prune& settings = app.config.prune;
    if (settings == config::Prune{} || app.removed || host_.stopping)
        return;
    LastPrune& last = pruned_[app.config.name];
    if (last.settings == settings && now - last.at <= between_prunes)
        return;
    last = {settings, now};
    prune(app.config.name, "failed-prune", settings.failed);
    prune(app.config.name, "batches-prune", settings.batches);
}

void StoreRequests::prune(const std::string& app, const char* command, Seconds age) {
    if (age == 0)
        return;
    const auto on_answer = [this, app](const StoreAnswer& answer) {
        if (const auto reply = answer.reply(); reply.status != control::done)
            events_.add(Level::error, {app}, "cannot prune: " + reply.text.substr(0, 1000));
    };
    tasks_.push_back(
        {{app, command, {{"hours", fmt::format("{:.0f}", age / 3600)}}, Access::write, on_answer}});
}

void StoreRequests::start(std::list<Task>::iterator task) {
    if (!host_.apps.contains(task->app) || (host_.stopping && task->access == Access::write))
        return finish(task,
                      {.failure = "was not asked, since it has been removed or the master is stopping"});
    const policy::App& app = host_.apps.at(task->app);
    auto request = std::move(task->options);
    request["command"] = task->command;
    const bridge::StoreRequest::Plan plan{.app = task->app,
                                          .launch = app.current.launch,
                                          .artisan_options = bridge::environment_option(app),
                                          .request = request,
                                          .time_limit =
                                              task->access == Access::write ? write_timeout : read_timeout,
                                          .answer_limit = answer_limit + 1,
                                          .file = task->file.get()};
    const auto on_end = [this, task](const std::string& answer, const std::string& failure) {
        finish(task, {answer, failure});
    };
    try {
        task->process = std::make_unique<bridge::StoreRequest>(reaper_, bridge_script_, plan, on_end);
    } catch (const std::system_error& error) {
        finish(task, {.failure = std::string("was not asked: cannot ") + error.what()});
    }
}

void StoreRequests::finish(std::list<Task>::iterator task, const StoreAnswer& answer) {
    const auto on_answer = std::move(task->on_answer);
    tasks_.erase(task);
    on_answer(answer);
    ticker_.tick_now();
}

bool StoreRequests::is_writing() const {
    return std::ranges::count(tasks_, Access::write, &Task::access) > 0;
}

} // namespace drover::jobs
