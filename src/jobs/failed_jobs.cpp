#include "jobs/failed_jobs.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "bridge/command.hpp"

namespace drover::jobs {
namespace {

constexpr long tasks_of_an_app = 32;
constexpr int readers_of_an_app = 2;
/// So that an app's changes are made in the order in which they were asked for.
constexpr int writers_of_an_app = 1;
constexpr Seconds read_timeout = 60;
constexpr Seconds write_timeout = 3600;
constexpr std::size_t answer_limit = 4 << 20;
constexpr Seconds between_prunes = 3600;

/// The answer is the app's, so it is passed on unread.
control::Reply reply_of(const std::string& answer, const std::string& failure) {
    if (answer.size() > answer_limit)
        return {control::failed, "the app answered with more than 4M"};
    if (answer.empty())
        return {control::failed, failure.empty() ? "the app did not answer" : "the app " + failure};
    return {failure.empty() ? control::done : control::failed, answer};
}

std::vector<std::string> environment_option_of(const policy::App& app) {
    std::vector<std::string> last;
    for (const auto& [name, pool] : app.pools) {
        if (auto option = bridge::environment_option(pool.config); !option.empty())
            last = std::move(option);
    }
    return last;
}

} // namespace

FailedJobs::FailedJobs(const policy::Host& host, telemetry::EventLog& events, os::Ticker& ticker,
                       os::Reaper& reaper, std::string bridge_script)
    : host_(host), events_(events), ticker_(ticker), reaper_(reaper),
      bridge_script_(std::move(bridge_script)) {}

void FailedJobs::ask(const std::string& app, const control::Request& request, Access access, Answer answer) {
    if (std::ranges::count(tasks_, app, &Task::app) >= tasks_of_an_app)
        throw control::CommandError(control::failed,
                                    "too many requests about failed jobs are waiting; try again later");
    tasks_.push_back({app, request, access, std::move(answer)});
    ticker_.tick_now();
}

void FailedJobs::review(Seconds now) {
    for (const auto& [name, app] : host_.apps)
        prune_if_due(app, now);
    std::map<std::pair<std::string, Access>, int> ahead;
    for (auto next = tasks_.begin(); next != tasks_.end();) {
        const auto task = next++;
        const int at_once = task->access == Access::write ? writers_of_an_app : readers_of_an_app;
        int& others = ahead[{task->app, task->access}];
        const bool has_its_turn = others < at_once;
        ++others;
        if (has_its_turn && !task->process)
            start(task);
    }
}

void FailedJobs::prune_if_due(const policy::App& app, Seconds now) {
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

void FailedJobs::prune(const std::string& app, const char* command, Seconds age) {
    if (age == 0)
        return;
    const control::Request request{.command = command,
                                   .options = {{"hours", fmt::format("{:.0f}", age / 3600)}}};
    const auto answer = [this, app](const control::Reply& reply) {
        if (reply.status != control::done)
            events_.add(Level::error, {app}, "cannot prune: " + reply.text.substr(0, 1000));
    };
    tasks_.push_back({app, request, Access::write, answer});
}

void FailedJobs::start(std::list<Task>::iterator task) {
    if (!host_.apps.contains(task->app) || host_.stopping)
        return finish(task,
                      reply_of("", "was not asked, since it has been removed or the master is stopping"));
    const policy::App& app = host_.apps.at(task->app);
    auto request = task->request.options;
    request["command"] = task->request.command;
    const bridge::StoreRequest::Plan plan{.app = task->app,
                                          .launch = app.current.launch,
                                          .artisan_options = environment_option_of(app),
                                          .request = request,
                                          .time_limit =
                                              task->access == Access::write ? write_timeout : read_timeout,
                                          .answer_limit = answer_limit + 1};
    const auto on_end = [this, task](const std::string& answer, const std::string& failure) {
        finish(task, reply_of(answer, failure));
    };
    try {
        task->process = std::make_unique<bridge::StoreRequest>(reaper_, bridge_script_, plan, on_end);
    } catch (const std::system_error& error) {
        finish(task, reply_of("", std::string("was not asked: cannot ") + error.what()));
    }
}

void FailedJobs::finish(std::list<Task>::iterator task, const control::Reply& reply) {
    const auto answer = std::move(task->answer);
    tasks_.erase(task);
    answer(reply);
    ticker_.tick_now();
}

bool FailedJobs::is_writing() const {
    return std::ranges::count(tasks_, Access::write, &Task::access) > 0;
}

} // namespace drover::jobs
