#include "jobs/failed_jobs.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "bridge/command.hpp"
#include "master/commands/targets.hpp"
#include "os/files.hpp"

namespace drover::master {
namespace {

constexpr long tasks_of_an_app = 32;
constexpr int readers_of_an_app = 2;
constexpr std::size_t answer_limit = 4 << 20;
constexpr Seconds between_prunes = 3600;

} // namespace

bool Clerks::reads(const std::string& command) {
    return command == "failed-list" || command == "failed-show" || command == "batches-list" ||
           command == "batches-show";
}

bool Clerks::writes(const std::string& command) {
    static const std::set<std::string> commands{"failed-retry", "failed-forget", "failed-flush",
                                                "failed-prune", "batches-retry", "batches-forget",
                                                "batches-prune"};
    return commands.contains(command);
}

void Clerks::ask(const std::string& app, const control::Request& request, Answer answer) {
    if (std::ranges::count(tasks_, app, &Task::app) >= tasks_of_an_app)
        throw Refusal(control::failed, "too many requests about failed jobs are waiting; try again later");
    // An option that is ignored could widen a deletion.
    static const std::set<std::string> known{"ticket", "target", "ids",   "all",  "queue",
                                             "search", "before", "limit", "hours"};
    for (const auto& entry : request.options) {
        if (!known.contains(entry.first))
            throw Refusal(control::bad_usage, fmt::format("there is no option `{}`", printable(entry.first)));
    }
    const auto& command = request.command;
    const bool takes_ids =
        command.ends_with("-retry") || command.ends_with("-forget") || command.ends_with("-show");
    if (takes_ids && request.option("ids").empty() == (request.option("all") != "true"))
        throw Refusal(control::bad_usage, "give either ids or all");
    if (writes(command))
        context_.note({Level::info, app, "", 0,
                       "asked for " + command +
                           (takes_ids && request.option("ids").empty() ? " of all that match" : ""),
                       telemetry::Topic::command});
    tasks_.push_back({app, request, std::move(answer)});
}

void Clerks::review(Seconds now) {
    for (const auto& [name, app] : context_.host.apps) {
        const auto& wanted = app.config.prune;
        if (wanted == config::Prune{} || app.removed || context_.host.stopping)
            continue;
        if (auto& last = pruned_[name]; last.first != wanted || now - last.second > between_prunes) {
            last = {wanted, now};
            prune(app, "failed-prune", wanted.failed);
            prune(app, "batches-prune", wanted.batches);
        }
    }
    // An app has one writer at a time, so that its changes are made in the order in which they were asked
    // for.
    std::map<std::pair<std::string, bool>, int> ahead;
    for (auto next = tasks_.begin(); next != tasks_.end();) {
        const auto task = next++;
        const bool is_writer = writes(task->request.command);
        if (ahead[{task->app, is_writer}]++ < (is_writer ? 1 : readers_of_an_app) && !task->errand)
            start(task);
    }
}

void Clerks::prune(const policy::App& app, const char* command, Seconds age) {
    if (age == 0)
        return;
    tasks_.push_back(
        {app.config.name,
         {.command = command, .options = {{"hours", fmt::format("{:.0f}", age / 3600)}}},
         [this, name = app.config.name](const control::Reply& reply) {
             if (reply.status != control::done)
                 context_.note({Level::error, name, "", 0, "cannot prune: " + reply.text.substr(0, 1000)});
         }});
}

void Clerks::start(std::list<Task>::iterator task) {
    const auto app = context_.host.apps.find(task->app);
    if (app == context_.host.apps.end() || context_.host.stopping)
        return ended(task, "was not asked, since it has been removed or the master is stopping");
    std::vector<std::string> arguments;
    for (const auto& [name, pool] : app->second.pools) {
        if (auto option = bridge::environment_option(pool.config); !option.empty())
            arguments = std::move(option);
    }
    try {
        auto options = task->request.options;
        options["command"] = task->request.command;
        const auto request = memory_file(to_line(options));
        task->result = memory_file("");
        auto command = bridge::clerk_command(app->second.current.launch, context_.runtime.bridge_script(),
                                             make_token(), "drover: clerk of " + task->app, arguments);
        command.orphan_signal = SIGTERM;
        command.input = request.get();
        command.extra = task->result.get();
        task->errand = std::make_unique<Errand>(context_, command, writes(task->request.command) ? 3600 : 60,
                                                [this, task](const auto& failure) { ended(task, failure); });
    } catch (const std::system_error& error) {
        ended(task, std::string("was not asked: cannot ") + error.what());
    }
}

void Clerks::ended(std::list<Task>::iterator task, const std::string& failure) {
    // The answer is the app's, so it is passed on unread.
    const auto text = task->result ? os::read_file(task->result.get(), answer_limit + 1) : "";
    control::Reply reply{failure.empty() ? control::done : control::failed, text};
    if (text.empty() || text.size() > answer_limit)
        reply = {control::failed, "the app " + (!text.empty()     ? "answered with more than 4M"
                                                : failure.empty() ? "did not answer"
                                                                  : failure)};
    const auto answer = std::move(task->answer);
    tasks_.erase(task);
    answer(reply);
    context_.plan_now();
}

bool Clerks::is_writing() const {
    return std::ranges::any_of(tasks_, [](const Task& task) { return writes(task.request.command); });
}

} // namespace drover::master
