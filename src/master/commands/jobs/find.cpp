// The requests behind `drover jobs`, `jobs count`, `jobs show` and `jobs cancel`.

#include "jobs/filter.hpp"
#include "master/commands/commands.hpp"
#include "master/jobs/job_finder.hpp"
#include "os/clock.hpp"

namespace drover::master {
namespace {

JobFinder::Search search_of(HostRef host, const Call& call, const std::set<std::string>& options) {
    const auto app = find_whole_app(host, call, "jobs");
    require_known_options(call.request, options);
    return {app->config.name, jobs::checked_options(call.request, os::unix_time()), call.answer,
            call.is_waiting};
}

JobFinder::Search filtered_search_of(HostRef host, const Call& call, std::set<std::string> options) {
    options.insert(jobs::filter_names.begin(), jobs::filter_names.end());
    options.insert("state");
    auto search = search_of(host, call, options);
    // Only an attempt that has ended can have an error.
    if (search.options.contains("error") &&
        search.options.try_emplace("state", "ended").first->second != "ended")
        throw control::CommandError(control::bad_usage, "`error` goes with the state `ended`");
    return search;
}

JobFinder::Search search_for_one(HostRef host, const Call& call, const std::set<std::string>& options) {
    auto search = search_of(host, call, options);
    const auto id = call.request.option("ids");
    if (id.empty() || id.find_first_of(", \t\r\n") != std::string::npos)
        throw control::CommandError(control::bad_usage, "name one id");
    return search;
}

} // namespace

void add_find_job_commands(Dispatcher& dispatcher, HostRef host, JobFinder& finder) {
    dispatcher.pass_on("jobs-list", [host, &finder](const Call& call) {
        number_in(call.request, "limit", 0);
        number_in(call.request, "before", 0);
        finder.list(filtered_search_of(host, call, {"limit", "before"}));
    });

    dispatcher.pass_on("jobs-count", [host, &finder](const Call& call) {
        auto search = filtered_search_of(host, call, {"by"});
        const auto by = search.options.try_emplace("by", "class").first->second;
        if (by != "class" && by != "queue" && by != "tag")
            throw control::CommandError(control::bad_usage, "`by` is class, queue or tag");
        finder.count(search);
    });

    dispatcher.pass_on("jobs-show", [host, &finder](const Call& call) {
        finder.show(search_for_one(host, call, {"ids", "brief"}));
    });

    dispatcher.pass_on("jobs-cancel", [host, &finder](const Call& call) {
        auto search = search_for_one(host, call, {"ids"});
        search.options["caller"] = caller_name(call);
        finder.cancel(search);
    });
}

} // namespace drover::master
