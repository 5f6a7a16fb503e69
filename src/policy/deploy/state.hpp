#pragma once
// What is kept of an app's releases, for a watched deploy and for a rollback.

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/units.hpp"

namespace drover::policy {

/// How the latest attempts of one class have ended, up to 64 of them. A job counts as failed only once.
struct TrackRecord {
    std::uint64_t failures = 0; ///< A bit for each attempt. The lowest is the latest.
    int attempts = 0;
    Seconds last_at = 0;
    std::string last_error;  ///< Its kind: see kind_of_error().
    bool has_passed = false; ///< At any time, not only in these attempts.
};

/// By class.
using TrackRecords = std::map<std::string, TrackRecord>;

struct Releases {
    std::vector<std::string> earlier; ///< The directories that the app has run from. The last is the latest.
    int first_generation = 0;         ///< Of the present release.
    Seconds switched_at = long_ago;   ///< When the present release took over from an earlier one.
    Seconds rolled_back_at = 0;
    /// The classes for which a watch has found the present release bad, until they have recovered.
    std::set<std::string> blamed;
    bool follows_bad_release = false; ///< So the old workers' last jobs say nothing of their classes.
    TrackRecords before;              ///< On all earlier releases, but for those that were rolled back.
    TrackRecords present;
};

/// What the attempts of one class have come to during a watch.
struct WatchedClass {
    std::int64_t passed = 0;
    std::int64_t failed = 0;
    std::string error; ///< The latest.
};

enum class WatchStage { deploying, watching, going_back, ended };

/// One `restart --watch`. It stays after its end, for the command that waits for it.
struct Watch {
    WatchStage stage = WatchStage::deploying;
    int generation = 0;       ///< The one that was asked for.
    int first_generation = 0; ///< The first that runs the watched release.
    std::string directory;
    Seconds length = 0;
    Seconds began = 0;    ///< Until the release runs, when the watch was asked for.
    std::string way_back; ///< The release before. Empty if this one was running already.

    std::map<std::string, WatchedClass> classes;
    std::int64_t failed_attempts = 0;     ///< With repeated failures, which `classes` leaves out.
    std::vector<std::string> failed_jobs; ///< A line for each of the first of those.

    std::vector<std::string> blamed; ///< Classes.
    Seconds condemned_at = 0;
    int rollback_generation = 0;      ///< The one that is to replace the bad release.
    bool awaits_later_deploy = false; ///< That generation is no rollback, but a deploy that was under way.

    bool passed = false;
    std::string report;
};

} // namespace drover::policy
