#include "jobs/history/figures.hpp"

#include "base/handover.hpp"
#include "telemetry/handover.hpp"

namespace drover::jobs {
namespace {

using telemetry::Statistics;

/// A stored series is named by one of these words and its key.
const std::map<std::string, Statistics::SeriesMap Statistics::*> series_kinds{
    {"pool", &Statistics::sums}, {"queue", &Statistics::queues}, {"class", &Statistics::classes}};

std::string changed_slots(const std::string& name, const telemetry::Series& series, Seconds from) {
    std::string lines;
    for (std::size_t window = 0; window < telemetry::windows.size(); ++window) {
        for (const telemetry::Slot& slot : series.slots.at(window)) {
            if (slot.number >= telemetry::windows.at(window).slot_at(from))
                lines += line_of(LineKind::slot, StoredSlot{static_cast<std::int64_t>(window), slot.number,
                                                            name, to_ascii(Archive::write(slot))});
        }
    }
    return lines;
}

} // namespace

std::string SavedFigures::take_changes(Seconds now) {
    std::string lines;
    for (const auto& [kind, member] : series_kinds) {
        for (const auto& [key, series] : statistics_.*member) {
            if (series.last_used >= state.changed_from)
                lines += changed_slots(to_ascii({kind, key[0], key[1], key[2]}), series, state.changed_from);
        }
    }
    state.changed_from = now;
    return timeline_has_changed() ? lines + take_timeline_changes() : lines;
}

std::string SavedFigures::take_timeline_changes() {
    std::string lines;
    auto removed = std::exchange(state.events, {});
    for (const Event& event : statistics_.timeline) {
        state.events.insert(event.at);
        const bool was_sent = removed.erase(event.at) > 0;
        if (!was_sent)
            lines += line_of(LineKind::event, StoredEvent{event.at, to_ascii(Archive::write(event))});
    }
    for (const Seconds at : removed)
        lines += line_of(LineKind::removed_event, at);
    changes_sent_ = statistics_.timeline_changes;
    return lines;
}

void SavedFigures::resend_all() {
    state.changed_from = long_ago;
    state.events.clear();
    changes_sent_ = -1;
}

void SavedFigures::load(const StoredSlot& stored) {
    try {
        const Json name = Json::parse(stored.series);
        auto slot = Archive::read<telemetry::Slot>(Json::parse(stored.slot));
        slot.number = stored.number;
        statistics_.restore(statistics_.*series_kinds.at(name.at(0)), {name.at(1), name.at(2), name.at(3)},
                            static_cast<std::size_t>(stored.window), slot);
    } catch (const std::exception&) {
        // The file is damaged in a way that SQLite does not see. The slot expires within a day.
    }
}

void SavedFigures::load(const StoredEvent& stored) {
    // One that cannot be read is not in the timeline, so the next batch removes it from the file.
    state.events.insert(stored.at);
    try {
        statistics_.restore(Archive::read<Event>(Json::parse(stored.event)));
    } catch (const std::exception&) {
        changes_sent_ = -1;
    }
}

} // namespace drover::jobs
