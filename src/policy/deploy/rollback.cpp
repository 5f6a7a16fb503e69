#include "policy/deploy/rollback.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "policy/deploy/rollout.hpp"
#include "policy/deploy/verdict.hpp"
#include "policy/deploy/watch.hpp"
#include "policy/edit.hpp"

namespace drover::policy {
namespace {

constexpr std::size_t earlier_release_limit = 10;

void add_earlier_release(App& app, const std::string& release) {
    auto& earlier = app.releases.earlier;
    std::erase(earlier, release);
    earlier.push_back(release);
    std::erase(earlier, app.current.launch.directory);
    if (earlier.size() > earlier_release_limit)
        earlier.erase(earlier.begin());
}

/// A class that has never passed on this code is still judged by the code before.
void drop_records_without_a_pass(Releases& releases) {
    std::erase_if(releases.present, [&](const auto& entry) {
        return !entry.second.has_passed && used_to_pass(releases.before, entry.first);
    });
}

/// A watch ends at the first class that it blames, so its release may have broken others too.
void drop_failing_records(Releases& releases) {
    std::erase_if(releases.present, [&](const auto& entry) {
        return !is_healthy(releases.before, entry.first, entry.second) &&
               used_to_pass(releases.before, entry.first);
    });
}

template <typename HasRecovered>
void end_blame(Releases& releases, const HasRecovered& has_recovered) {
    if (std::erase_if(releases.blamed, has_recovered) > 0 && releases.blamed.empty())
        drop_failing_records(releases);
}

/// Asked only when a deploy needs to know: asked after every job, a lucky run would end the blame.
void clear_recovered_classes(App& app) {
    if (app.watch && app.watch->stage == WatchStage::going_back)
        return;
    Releases& releases = app.releases;
    end_blame(releases, [&](const std::string& job_class) {
        const auto found = releases.present.find(job_class);
        return found != releases.present.end() && is_healthy(releases.before, job_class, found->second);
    });
}

/// The failures that a bad release has caused must not excuse the next.
void begin_track_records(App& app) {
    Releases& releases = app.releases;
    releases.follows_bad_release = !releases.blamed.empty();
    if (releases.follows_bad_release)
        drop_failing_records(releases);
    for (const auto& job_class : releases.blamed)
        releases.present.erase(job_class);
    append_records(releases.before, releases.present);
    releases.present.clear();
    releases.blamed.clear();
    releases.first_generation = app.current.id;
}

/// The code may have changed in place, so a class's passes so far do not speak for it. One that has not
/// passed keeps its record, for a watch to weigh.
void close_passed_records(App& app) {
    TrackRecords never_passed = app.releases.present;
    std::erase_if(never_passed, [](const auto& entry) { return entry.second.has_passed; });
    std::erase_if(app.releases.present, [](const auto& entry) { return !entry.second.has_passed; });
    begin_track_records(app);
    app.releases.present = std::move(never_passed);
}

} // namespace

std::string obstacle_to_rollback(const App& app, const Disk& disk) {
    if (app.is_deploying())
        return "a deploy is under way; try again when it has finished";
    if (app.releases.earlier.empty())
        return fmt::format(
            "no release before {} is known. A rollback needs a directory for each release, and "
            "a symlink that leads to the live one",
            app.current.launch.directory);
    if (!disk.has_artisan(app.releases.earlier.back()))
        return fmt::format("the release before, {}, is no longer there", app.releases.earlier.back());
    return "";
}

int request_rollback(Ref<App> ref, const std::string& release, const std::string& instead_of) {
    const int id = request_deploy(ref, release, DeployCause::rollback);
    if (auto& next = edit(ref).next; next && instead_of != release)
        next->instead_of = instead_of;
    return id;
}

void release_accepted(Host& host, App& app, const Generation& before, Seconds now) {
    const auto& release = app.current.launch.directory;
    if (before.is_rollback() && !app.current.is_rollback())
        host.note(Level::info, app, nullptr, 0, "this deploy ends the rollback", Topic::deploy);
    clear_recovered_classes(app);
    Releases& releases = app.releases;
    // One user's code must not come to run as another.
    if (before.launch.user.uid != app.current.launch.user.uid) {
        releases.earlier.clear();
        return begin_track_records(app);
    }
    if (release == before.launch.directory) {
        if (!has_watch(app) && releases.blamed.empty() && now - releases.switched_at > same_deploy_span)
            close_passed_records(app);
        return;
    }

    if (!app.current.is_rollback() && app.current.cause != DeployCause::rollback) {
        if (releases.blamed.empty())
            add_earlier_release(app, before.launch.directory);
        std::erase(releases.earlier, release);
        releases.switched_at = now;
        return begin_track_records(app);
    }

    // What failed on the release that is given up must not excuse the same on the next.
    releases.present.clear();
    releases.blamed.clear();
    releases.first_generation = app.current.id;
    releases.switched_at = long_ago;
    releases.rolled_back_at = now;
    releases.earlier.erase(std::ranges::find(releases.earlier, release), releases.earlier.end());
    if (app.current.is_rollback())
        host.note(Level::warning, app, nullptr, 0, describe_rollback(app.current), Topic::deploy);
}

void begin_records_in_place(App& app) {
    drop_records_without_a_pass(app.releases);
    begin_track_records(app);
}

void end_blame_of_passed_classes(Releases& releases, const Watch& watch) {
    end_blame(releases, [&](const std::string& job_class) {
        return watch.classes.contains(job_class) && watch.classes.at(job_class).passed > 0;
    });
}

SavedReleases save_releases(const App& app) {
    return {app.current.launch.directory, app.current.instead_of, app.releases.earlier,
            app.current.launch.user.uid, app.releases.blamed};
}

void restore_releases(Ref<Host> host, Ref<App> ref, const SavedReleases& saved, bool can_run, Seconds now) {
    App& app = edit(ref);
    const auto live = app.current.launch.directory;
    if (saved.uid != app.current.launch.user.uid)
        return;
    app.releases.earlier = saved.earlier;
    if (saved.release == live)
        app.releases.blamed = saved.blamed;
    if (saved.instead_of != live) {
        if (saved.blamed.empty())
            add_earlier_release(app, saved.release);
        std::erase(app.releases.earlier, live);
        return;
    }
    if (!can_run)
        return edit(host).note(
            Level::warning, app, nullptr, 0,
            fmt::format("the rollback has ended, since {} cannot be used any more", saved.release),
            Topic::deploy);
    app.current.launch.directory = saved.release;
    app.current.instead_of = live;
    app.releases.blamed = saved.blamed;
    app.releases.rolled_back_at = now;
    edit(host).note(Level::warning, app, nullptr, 0, describe_rollback(app.current), Topic::deploy);
}

std::string describe_rollback(const Generation& generation) {
    return fmt::format("the workers are rolled back to {}, in place of {}; the next deploy ends that",
                       generation.launch.directory, generation.instead_of);
}

} // namespace drover::policy
