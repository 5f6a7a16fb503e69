#include "jobs/handover.hpp"

#include "config/handover.hpp"

namespace drover::jobs {

/// `unsent` has a line for each attempt, so the keys of an Attempt in history/batch.cpp are part of this
/// format.
void serialize(Archive& archive, Recorder::Saved& saved) {
    archive.field("settings", saved.settings);
    archive.field("unsent", saved.unsent);
    archive.field("has_loaded", saved.figures.has_loaded);
    archive.field("changed_from", saved.figures.changed_from);
    archive.field("events", saved.figures.events);
}

} // namespace drover::jobs
