#include "policy/deploy/restart_stamp.hpp"

#include <algorithm>
#include <cstdlib>

#include "policy/edit.hpp"

namespace drover::policy {
namespace {

constexpr std::size_t stamps_kept = 16;

/// Whether a `queue:restart` has asked for a generation that is newer than this worker's.
bool awaits_restart(const App& app, const Worker& worker) {
    if (app.next && app.next->cause == DeployCause::restart_stamp)
        return true;
    return app.candidate && app.candidate->cause == DeployCause::restart_stamp &&
           worker.generation < app.candidate->id;
}

} // namespace

bool is_new_stamp(App& app, const std::string& stamp) {
    const bool is_first_report = !app.stamp_known;
    app.stamp_known = true;
    // Workers report at different moments, so an older stamp can arrive after a newer one.
    if (stamp.empty() || std::ranges::find(app.stamps, stamp) != app.stamps.end())
        return false;
    app.stamps.push_back(stamp);
    if (app.stamps.size() > stamps_kept)
        app.stamps.erase(app.stamps.begin());
    return !is_first_report;
}

bool stamp_seen(WorkerRef ref, const std::string& stamp, Seconds master_started, const Resolver& resolve) {
    App& app = edit(ref.app);
    // Even the first stamp is a request if it was written while this master had no worker to see it.
    if (std::strtod(stamp.c_str(), nullptr) > master_started)
        app.stamp_known = true;
    // An outgoing release may use another cache, whose stamps say nothing about this one.
    if (ref.worker->generation < app.current.id || app.removed)
        return false;
    if (!is_new_stamp(app, stamp))
        return false;
    request_deploy(app, resolve(app.config.launch.directory), DeployCause::restart_stamp);
    return true;
}

void stamp_seen_at_boot(WorkerRef ref, const std::string& stamp, Seconds master_started,
                        const Resolver& resolve) {
    stamp_seen(ref, stamp, master_started, resolve);
    // Only the first worker to boot finds the stamp new, but those beside it are just as outdated.
    edit(ref.worker).stale = awaits_restart(*ref.app, *ref.worker);
}

} // namespace drover::policy
