// `drover reload`, and SIGHUP.

#include <algorithm>

#include "base/text.hpp"
#include "master/commands/commands.hpp"
#include "master/settings.hpp"
#include "os/notify.hpp"
#include "policy/scaling/progress.hpp"
#include "programs/supervisor.hpp"
#include "web/dashboard.hpp"

namespace drover::master {
namespace {

std::string join_lines(std::vector<std::string> lines) {
    std::erase(lines, "");
    return join(lines, "\n");
}

/// Throws control::CommandError if the file has an error.
config::Loaded read_file(const Settings& settings, const os::Notifier& notifier,
                         telemetry::EventLog& events) {
    notifier.reloading();
    auto loaded = settings.load();
    config::require_runnable(loaded, settings.file);
    notifier.ready();
    if (!loaded.problems.has_errors())
        return loaded;
    auto lines = loaded.problems.lines();
    lines.emplace_back("nothing was changed");
    events.add(Level::error, {}, "reload refused:\n" + join_lines(lines));
    throw control::CommandError(control::bad_usage, join_lines(lines));
}

std::string describe_reload(const config::Loaded& loaded, const policy::Changes& changes,
                            const Settings& settings) {
    auto lines = loaded.problems.lines();
    std::ranges::copy(changes.lines, std::back_inserter(lines));
    if (std::pair(loaded.config.socket, loaded.config.state_directory) != settings.places_in_file)
        lines.emplace_back("socket and state_directory take effect when the master next starts");
    else if (changes.lines.empty())
        lines.emplace_back("nothing has changed");
    return join_lines(lines);
}

/// A program that may take for ever to stop is not waited for.
bool programs_are_being_replaced(const policy::Programs& programs) {
    return std::ranges::any_of(programs, [](const auto& entry) {
        return entry.second.config.stop_timeout > 0 && policy::has_outgoing(entry.second);
    });
}

} // namespace

void add_reload_command(Dispatcher& dispatcher, HostRef host, telemetry::EventLog& events,
                        const Settings& settings, const os::Notifier& notifier, const Configure& configure,
                        const programs::Supervisor& programs, const web::Dashboard& dashboard) {
    dispatcher.answer_when_done("reload", [&, host, configure](const Call&) {
        const auto loaded = read_file(settings, notifier, events);
        const auto before = policy::pool_settings(*host);
        const auto changes = configure(loaded.config);
        const auto text = describe_reload(loaded, changes, settings);
        events.add(Level::info, {}, "reloaded: " + text, Topic::command);
        const auto pools = policy::pools_to_wait_for(*host, before);

        return progress_of([&programs, &dashboard, host, deploys = changes.deploys, pools,
                            text]() -> std::optional<policy::Result> {
            const auto deployed = policy::deploy_result(*host, deploys, false);
            const auto changed = policy::change_result(*host, pools);
            if (!deployed || !changed || programs_are_being_replaced(programs.state()))
                return std::nullopt;
            const bool succeeded = deployed->succeeded && changed->succeeded && dashboard.problem().empty();
            return policy::Result{succeeded,
                                  join_lines({text, deployed->text, changed->text, dashboard.problem()})};
        });
    });
}

} // namespace drover::master
