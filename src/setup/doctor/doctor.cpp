#include "setup/doctor/doctor.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "base/text.hpp"
#include "os/files.hpp"
#include "setup/doctor/checklist.hpp"
#include "setup/doctor/scheduler_checks.hpp"
#include "setup/inquiry.hpp"

namespace drover::setup {
namespace {

const char* word_for(Severity severity) {
    switch (severity) {
    case Severity::error:
        return "error";
    case Severity::warning:
        return "warning";
    case Severity::note:
        break;
    }
    return "note";
}

std::vector<Finding> examine_app(const config::Config& config, const config::App& app) {
    std::vector<config::Pool> pools_in_directory;
    for (const auto& other : config.apps) {
        if (os::resolve(other.launch.directory) == os::resolve(app.launch.directory))
            pools_in_directory.insert(pools_in_directory.end(), other.pools.begin(), other.pools.end());
    }
    std::set<std::string> connections;
    for (const auto& pool : pools_in_directory)
        connections.insert(pool.work.connection);
    // `--env` is passed on, because it makes Laravel read another .env file.
    std::vector<std::string> arguments;
    if (!app.pools.empty())
        std::ranges::copy_if(app.pools[0].work.args, std::back_inserter(arguments),
                             [](const std::string& arg) { return arg.starts_with("--env="); });
    std::vector<std::string> classes;
    std::ranges::transform(app.jobs, std::back_inserter(classes),
                           [](const auto& rule) { return rule.pattern; });
    const Json facts = inquire(
        app.launch,
        {{"about", "health"}, {"connections", connections}, {"arguments", arguments}, {"classes", classes}},
        app.boot_timeout);
    return check_app(app, facts, pools_in_directory, foreign_commands(app.launch.directory),
                     program_calls(config, app.launch.directory));
}

std::vector<Finding> examine_scheduler(const config::Config& config, const config::App& app) {
    const auto& directory = app.launch.directory;
    return check_scheduler(app, program_calls(config, directory), cron_entries(directory, read_crontabs()),
                           foreign_commands(directory));
}

} // namespace

std::vector<Finding> examine(const config::Config& config, const std::string& app) {
    auto findings = check_memory(config, total_memory());
    for (const auto& each : config.apps) {
        if (!app.empty() && each.name != app)
            continue;
        std::ranges::move(examine_app(config, each), std::back_inserter(findings));
        std::ranges::move(examine_scheduler(config, each), std::back_inserter(findings));
    }
    std::ranges::stable_sort(findings, {}, &Finding::severity);
    return findings;
}

std::string findings_as_text(const std::vector<Finding>& findings) {
    std::string text;
    for (const auto& each : findings)
        text += fmt::format("{}: {}: {} [{}]\n  so:  {}\n  fix: {}\n\n", word_for(each.severity),
                            each.app.empty() ? "this host" : each.app, printable(each.problem), each.check,
                            printable(each.consequence), printable(each.fix));
    std::vector<std::string> totals;
    for (const auto severity : {Severity::error, Severity::warning, Severity::note}) {
        if (const auto count = std::ranges::count(findings, severity, &Finding::severity); count > 0)
            totals.push_back(count_of(count, word_for(severity)));
    }
    return text + (totals.empty() ? "found nothing wrong" : join(totals, ", "));
}

std::string findings_as_json(const std::vector<Finding>& findings) {
    Json list = Json::array();
    for (const auto& each : findings)
        list.push_back({{"app", each.app.empty() ? Json() : Json(each.app)},
                        {"check", each.check},
                        {"severity", word_for(each.severity)},
                        {"problem", each.problem},
                        {"consequence", each.consequence},
                        {"fix", each.fix}});
    return Json{{"findings", list}}.dump(2, ' ', true, Json::error_handler_t::replace);
}

} // namespace drover::setup
