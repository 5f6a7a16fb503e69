#include "telemetry/handover.hpp"

#include "base/archive.hpp"

namespace drover::telemetry {

void serialize(Archive& archive, AlertMonitor::Saved& saved) {
    archive.field("alert_settings", saved.settings);
    archive.field("alerts", saved.firing);
}

void serialize(Archive& archive, Log::Settings& settings) {
    archive.field("format", settings.format);
    archive.field("files", settings.files);
}

static void serialize(Archive& archive, Histogram& histogram) {
    archive.field("cells", histogram.cells);
    archive.field("least", histogram.least);
    archive.field("most", histogram.most);
}

static void serialize(Archive& archive, CumulativeHistogram& histogram) {
    archive.field("counts", histogram.counts);
    archive.field("sum", histogram.sum);
}

static void serialize(Archive& archive, JobRun& job) {
    archive.field("app", job.app);
    archive.field("pool", job.pool);
    archive.field("queue", job.queue);
    archive.field("name", job.name);
    archive.field("id", job.id);
    archive.field("attempt", job.attempt);
    archive.field("pid", job.pid);
    archive.field("outcome", job.outcome);
    archive.field("ended", job.ended);
    archive.field("run", job.run);
    archive.field("wait", job.wait);
    archive.field("wait_estimated", job.wait_estimated);
    archive.field("tags", job.tags);
    archive.field("error", job.error);
}

static void serialize(Archive& archive, Levels& levels) {
    archive.field("waiting", levels.waiting);
    archive.field("running", levels.running);
    archive.field("workers", levels.workers);
    archive.field("partial", levels.is_partial);
    archive.field("capped", levels.is_capped);
}

void serialize(Archive& archive, Slot& slot) {
    archive.field("number", slot.number);
    archive.field("outcomes", slot.outcomes);
    archive.field("run", slot.run);
    archive.field("wait", slot.wait);
    archive.field("wait_estimated", slot.wait_estimated);
    archive.field("levels", slot.levels);
    archive.field("first_sample", slot.first_sample);
}

static void serialize(Archive& archive, Series& series) {
    archive.field("slots", series.slots);
    archive.field("last_used", series.last_used);
}

static void serialize(Archive& archive, Totals& totals) {
    archive.field("outcomes", totals.outcomes);
    archive.field("run", totals.run);
    archive.field("wait", totals.wait);
    archive.field("last_used", totals.last_used);
}

/// Version 0.1.0 kept only a pool's workers and a queue's jobs. The sums of their peaks are the best there
/// is.
static void add_up_levels(Statistics& statistics) {
    std::map<std::tuple<Statistics::Key, std::size_t, std::int64_t>, Levels> sums;
    const auto add = [&](const Statistics::Key& key, const Series& series) {
        for (std::size_t window = 0; window < windows.size(); ++window) {
            for (const Slot& slot : series.slots.at(window)) {
                Levels& sum = sums[{key, window, slot.number}];
                sum.waiting += slot.levels.waiting;
                sum.running += slot.levels.running;
                sum.workers += slot.levels.workers;
            }
        }
    };
    for (const auto* all : {&statistics.sums, &statistics.queues}) {
        for (const auto& [key, series] : *all) {
            add({key[0], "", ""}, series);
            add({key[0], key[1], ""}, series);
        }
    }
    for (auto& [place, levels] : sums) {
        const auto& [key, window, number] = place;
        levels.running = std::min(levels.running, levels.workers);
        statistics.restore(statistics.sums, key, window, {.number = number, .levels = levels});
    }
}

void serialize(Archive& archive, Statistics& statistics) {
    archive.field("pools", statistics.sums);
    archive.field("queues", statistics.queues);
    archive.field("classes", statistics.classes);
    archive.field("totals", statistics.totals);
    archive.field("recent", statistics.recent);
    archive.field("timeline", statistics.timeline);
    int layout = 2;
    archive.field("statistics_layout", layout);
    if (archive.is_reading() && !archive.has("statistics_layout"))
        add_up_levels(statistics);
}

} // namespace drover::telemetry
