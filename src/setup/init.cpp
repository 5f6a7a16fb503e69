#include "setup/init.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "os/machine.hpp"
#include "setup/doctor/host.hpp"
#include "setup/doctor/scheduler_checks.hpp"
#include "setup/inquiry.hpp"
#include "setup/pool_draft.hpp"

namespace drover::setup {
namespace {

void add_first_pool(const Json& facts, Item& pool, Draft& draft) {
    const std::string name = facts.at("default_connection");
    const Json& connection = facts.at("connections").at(name);
    if (!connection.value("keeps_jobs", true))
        draft.note(name,
                   "this connection keeps no queue, so no worker can start; set QUEUE_CONNECTION in the app");
    else if (connection.contains("error"))
        draft.note(name, "its queues could not be listed: " + connection.value("error", ""));

    std::vector<std::string> found{connection.value("queue", "default")};
    for (const Json& queue : facts.at("queues_in_code"))
        found.push_back(queue);
    for (const Json& queue : connection.value("queues", Json::array()))
        found.push_back(queue.at("name"));
    std::ranges::transform(found, found.begin(), printable);
    if (const auto queues = queue_names(join(found, ","), name, draft); !queues.empty())
        pool.set_list(
            "queues", queues,
            fmt::format("the default queue of `{}`, and those that are named in app/ or have jobs now",
                        name));

    // Jobs mostly wait, so a core can carry several. Half of the memory is left to the rest of the host.
    constexpr long workers_per_core = 4;
    constexpr long most_workers = 32;
    const config::Pool defaults;
    const long by_cores = workers_per_core * os::Machine().cores();
    const long by_memory = total_memory() / 2 / defaults.memory;
    pool.set("min_workers", "1", "with 0, no worker runs while the queues are empty");
    pool.set("max_workers", std::to_string(std::clamp(std::min(by_cores, by_memory), 1L, most_workers)),
             "from this host's cores and memory");
    pool.set("memory", format_size(defaults.memory), "a worker that uses more is replaced, between jobs");
    pool.set("max_time", "1h", "a worker of this age is replaced, between jobs");
    const long retry_after = connection.value("retry_after", 0L);
    const long timeout = retry_after > 1 ? std::min(60L, retry_after * 2 / 3) : 60;
    pool.set("timeout", fmt::format("{}s", timeout),
             "for jobs that set no $timeout" +
                 (retry_after > 1 ? fmt::format("; below retry_after ({}s)", retry_after) : ""));
    pool.set("tries", "1", "raise it for jobs that are safe to run again");
}

void note_other_schedulers(const Json& facts, const std::string& directory, Draft& draft) {
    const auto entries = cron_entries(directory, read_crontabs());
    for (const auto& entry : entries)
        draft.note(entry, "cron runs this app's scheduler; remove that line, or each task will run twice");
    if (entries.empty() && facts.at("scheduled") > 0)
        draft.note("schedule",
                   "if anything else runs this app's scheduler, stop that, or each task will run twice");
}

/// Commented out, because something else may run them already.
void suggest_programs(const Json& facts, const std::string& php, Item& app) {
    static const std::vector<std::pair<std::string, std::string>> known{
        {"reverb", "reverb:start"}, {"octane", "octane:start"}, {"pulse", "pulse:check"}};
    Item programs{.key = "programs", .comment = "enable those that nothing else runs", .commented_out = true};
    const std::set<std::string> commands = facts.at("commands");
    for (const auto& [name, command] : known) {
        if (commands.contains(command))
            programs.map(name).set_list("command", {literal(php), "artisan", command});
    }
    if (!programs.items.empty())
        app.items.push_back(programs);
}

} // namespace

Draft first_file(const std::string& directory, const std::string& php) {
    const UnconfiguredApp unconfigured(directory, php);
    const Json facts = unconfigured.ask({{"about", "outline"}});
    Draft draft;
    draft.heading = "Save this as drover.yaml, or as /etc/drover/drover.yaml.\nNext: run drover doctor, then "
                    "start Drover.";
    Item& app = unconfigured.add_to(draft);
    const std::string driver =
        facts.at("connections").at(facts.at("default_connection").get<std::string>()).value("driver", "");
    if (driver == "redis" || driver == "database")
        app.set("breaker", "true", "pauses a job class that keeps failing, and tests it now and then");
    app.set("schedule", "true", "runs schedule:run each minute, in place of cron");
    note_other_schedulers(facts, directory, draft);
    add_first_pool(facts, app.map("pools").map("main"), draft);
    suggest_programs(facts, php, app);
    if (facts.at("horizon"))
        draft.note("config/horizon.php",
                   "to keep Horizon's queues and sizes, run `drover import horizon DIR` instead");
    return draft;
}

} // namespace drover::setup
