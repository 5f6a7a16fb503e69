// `drover stop` and `drover upgrade`, which act on the master itself.

#include "master/commands/commands.hpp"
#include "master/snapshot.hpp"
#include "master/upgrade/upgrader.hpp"
#include "os/notify.hpp"
#include "policy/plan.hpp"

namespace drover::master {

void add_lifecycle_commands(Dispatcher& dispatcher, HostRef host, telemetry::EventLog& events,
                            const Settings& settings, os::Notifier& notifier, Upgrader& upgrader) {
    dispatcher.answer_when_done("stop", [host, &events, &notifier](const Call& call) -> Dispatcher::Progress {
        const bool kill_jobs = call.request.now;
        const bool is_news = policy::request_stop(host, kill_jobs);
        notifier.stopping();
        if (is_news)
            events.add(Level::info, {},
                       kill_jobs ? "stopping now: running jobs are killed" : status_line(*host));
        // It is answered as the master exits.
        return [] { return std::nullopt; };
    });

    dispatcher.pass_on("upgrade", [&settings, &upgrader](const Call& call) {
        upgrader.begin(call.caller, call.request.target.empty() ? settings.binary : call.request.target);
    });
}

} // namespace drover::master
