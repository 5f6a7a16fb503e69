#pragma once

#include <set>

#include "jobs/history/batch.hpp"
#include "telemetry/statistics/statistics.hpp"

namespace drover::jobs {

/// Knows which of the master's figures and timeline the history's file has, and words what it lacks.
class SavedFigures {
public:
    /// Its part of an upgrade's handover.
    struct Saved {
        /// Until the file's own have been added to the master's, to send any would overwrite them.
        bool has_loaded = false;
        Seconds changed_from = long_ago; ///< No slot from before this has changed since it was sent.
        std::set<Seconds> events;        ///< The times of those that were sent.
    };

    explicit SavedFigures(telemetry::Statistics& statistics) : statistics_(statistics) {}

    /// A job may be reported some time after its end.
    void job_ended(Seconds at) { state.changed_from = std::min(state.changed_from, at); }
    [[nodiscard]] bool timeline_has_changed() const { return statistics_.timeline_changes != changes_sent_; }

    /// The lines for all that has changed, which then counts as sent.
    std::string take_changes(Seconds now);
    /// For a file that is new, or has missed a batch.
    void resend_all();

    /// These two leave out what they cannot read.
    void load(const StoredSlot& stored);
    void load(const StoredEvent& stored);

    Saved state;

private:
    std::string take_timeline_changes();

    telemetry::Statistics& statistics_;
    std::int64_t changes_sent_ = -1;
};

} // namespace drover::jobs
