#include "telemetry/statistics/views.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "telemetry/log/log_format.hpp"

namespace drover::telemetry {
namespace {

double trimmed(double value) {
    return std::round(value * 1e4) / 1e4;
}

/// Slots, taken together.
struct Sum {
    OutcomeCounts outcomes;
    Distribution run;
    Distribution wait;
    bool wait_estimated = false;

    void add(const Slot& slot) {
        outcomes.add(slot.outcomes);
        run.add(slot.run);
        wait.add(slot.wait);
        wait_estimated = wait_estimated || slot.wait_estimated;
    }
};

Json percentile(const Distribution& spans, double percent) {
    return spans.count() == 0 ? Json() : Json(trimmed(spans.percentile(percent)));
}

Json percentiles(const Distribution& spans) {
    return {{"p50", percentile(spans, 50)},
            {"p95", percentile(spans, 95)},
            {"p99", percentile(spans, 99)},
            {"max", percentile(spans, 100)}};
}

/// What is not known is null.
void add_levels(Json& series, const Levels& levels, bool is_watched) {
    const auto unless = [&](bool is_unknown, std::int64_t level) {
        return is_unknown || !is_watched ? Json() : Json(level);
    };
    const bool is_lower_bound = levels.is_capped || (levels.is_partial && levels.waiting > 0);
    series["watched"].push_back(is_watched);
    series["waiting"].push_back(unless(levels.is_partial, levels.waiting));
    series["waiting_at_least"].push_back(unless(!is_lower_bound, levels.waiting));
    series["running"].push_back(unless(false, levels.running));
    series["workers"].push_back(unless(false, levels.workers));
}

class AppView {
public:
    AppView(const Statistics& statistics, std::string app, std::size_t window, Moment moment)
        : statistics_(statistics), app_(std::move(app)), window_(window), moment_(moment),
          first_(windows.at(window).slot_at(moment.now) - windows.at(window).slots + 1),
          is_watched_(static_cast<std::size_t>(windows.at(window).slots)) {
        find_watched_time();
    }

    [[nodiscard]] Json summaries() const {
        Sum all;
        std::map<std::string, Sum> pools;
        std::map<Statistics::Key, Sum> queues;
        std::map<std::string, Sum> classes;
        each_slot(statistics_.queues, [&](const Statistics::Key& key, const Slot& slot) {
            for (Sum* sum : {&all, &pools[key[1]], &queues[key]})
                sum->add(slot);
        });
        each_slot(statistics_.classes,
                  [&](const Statistics::Key& key, const Slot& slot) { classes[key[2]].add(slot); });
        Json result = summary(app_, all);
        result["known_since"] = format_time(moment_.unix_time - known_for_);
        result["known_seconds"] = std::round(known_for_);
        result["covers_window"] = moment_.now - known_for_ < start_of(first_) + windows[0].step;
        result["unwatched_seconds"] = unwatched_;
        result["pools"] = result["queues"] = result["classes"] = Json::array();
        for (const auto& [name, sum] : pools)
            result["pools"].push_back(summary(name, sum));
        for (const auto& [key, sum] : queues)
            result["queues"].emplace_back(summary(key[2], sum))["pool"] = key[1];
        for (const auto& [name, sum] : classes)
            result["classes"].push_back(summary(name, sum));
        return result;
    }

    [[nodiscard]] Json series(const Selection& of) const {
        std::vector<Sum> points(is_watched_.size());
        const auto add = [&](const Statistics::Key& key, const Slot& slot) {
            const auto& name = of.job_class.empty() ? of.queue : of.job_class;
            if ((name.empty() || key[2] == name) && (of.pool.empty() || key[1].empty() || key[1] == of.pool))
                points.at(place_of(slot)).add(slot);
        };
        each_slot(of.job_class.empty() ? statistics_.queues : statistics_.classes, add);
        const auto levels = levels_of(of);
        Json result;
        for (std::size_t i = 0; i < points.size(); ++i) {
            const Sum& point = points[i];
            result["time"].push_back(std::round(moment_.unix_time - moment_.now +
                                                start_of(first_ + static_cast<std::int64_t>(i))));
            for (const JobOutcome outcome : job_outcomes)
                result[name_of(outcome)].push_back(point.outcomes[outcome]);
            add_levels(result, levels[i], is_watched_[i]);
            for (const int percent : {50, 95}) {
                result["run_p" + std::to_string(percent)].push_back(percentile(point.run, percent));
                result["wait_p" + std::to_string(percent)].push_back(percentile(point.wait, percent));
            }
        }
        return result;
    }

private:
    void find_watched_time() {
        std::optional<Seconds> since;
        each_slot(statistics_.sums, [&](const Statistics::Key& key, const Slot& slot) {
            if (!key[1].empty() || !key[2].empty())
                return;
            is_watched_.at(place_of(slot)) = true;
            if (!since)
                since = slot.first_sample > 0 ? slot.first_sample - moment_.unix_time + moment_.now
                                              : std::max(start_of(slot.number), moment_.now - moment_.uptime);
        });
        known_for_ =
            std::clamp(moment_.now - since.value_or(moment_.now), 0.0, moment_.now - start_of(first_));
        // The last slot may just be waiting for its first sample.
        const auto last = is_watched_.end() - 1;
        const auto gaps = std::count(std::find(is_watched_.begin(), last, true), last, false);
        unwatched_ = static_cast<double>(gaps) * windows.at(window_).step;
    }

    [[nodiscard]] std::vector<Levels> levels_of(const Selection& of) const {
        std::vector<Levels> points(is_watched_.size());
        const auto queue = of.job_class.empty() ? of.queue : "";
        std::vector<Levels> of_all_queues = points;
        const auto add = [&](const Statistics::Key& key, const Slot& slot) {
            // Where several pools serve a queue, their sum is among the series, and is the highest.
            if (key[2].empty() && key[1] == of.pool)
                of_all_queues.at(place_of(slot)) = slot.levels;
            else if (!queue.empty() && key[2] == queue && (key[1] == of.pool || of.pool.empty()))
                points.at(place_of(slot)).raise_to(slot.levels);
        };
        each_slot(statistics_.sums, add);
        if (queue.empty())
            return of_all_queues;
        each_slot(statistics_.queues, add);
        const auto has_outage = outages_of_pools_serving(queue, of.pool);
        for (std::size_t i = 0; i < points.size(); ++i) {
            // A queue that could not be read has no sample of its own, just as an empty one.
            const bool may_be_unread = has_outage[i] && points[i].waiting == 0;
            points[i].raise_to({.workers = of_all_queues[i].workers, .is_partial = may_be_unread});
        }
        return points;
    }

    /// For each slot. A queue that has never had a job may be any pool's.
    [[nodiscard]] std::vector<bool> outages_of_pools_serving(const std::string& queue,
                                                             const std::string& only_pool) const {
        std::set<std::string> pools;
        for (const auto& [key, series] : statistics_.queues) {
            if (key[0] == app_ && key[2] == queue && only_pool.empty())
                pools.insert(key[1]);
        }
        if (pools.empty())
            pools.insert(only_pool);
        std::vector<bool> has_outage(is_watched_.size());
        each_slot(statistics_.sums, [&](const Statistics::Key& key, const Slot& slot) {
            if (key[2].empty() && pools.contains(key[1]) && slot.levels.is_partial)
                has_outage.at(place_of(slot)) = true;
        });
        return has_outage;
    }

    [[nodiscard]] std::size_t place_of(const Slot& slot) const {
        return std::min(static_cast<std::size_t>(slot.number - first_), is_watched_.size() - 1);
    }

    [[nodiscard]] Seconds start_of(std::int64_t slot) const {
        return static_cast<double>(slot) * windows.at(window_).step;
    }

    template <class Visit>
    void each_slot(const std::map<Statistics::Key, Series>& all, Visit visit) const {
        for (auto entry = all.lower_bound({app_}); entry != all.end() && entry->first[0] == app_; ++entry) {
            for (const Slot& slot : entry->second.slots.at(window_)) {
                if (slot.number >= first_)
                    visit(entry->first, slot);
            }
        }
    }

    [[nodiscard]] Json summary(const std::string& name, const Sum& sum) const {
        const Seconds span = std::max(1.0, known_for_ - unwatched_);
        Json result{{"name", name},
                    {"per_minute", trimmed(60 * sum.outcomes.total() / span)},
                    {"run_seconds", percentiles(sum.run)},
                    {"wait_seconds", percentiles(sum.wait)},
                    {"wait_estimated", sum.wait_estimated}};
        for (const JobOutcome outcome : job_outcomes)
            result["jobs"][name_of(outcome)] = sum.outcomes[outcome];
        return result;
    }

    const Statistics& statistics_;
    std::string app_;
    std::size_t window_;
    Moment moment_;
    std::int64_t first_;
    std::vector<bool> is_watched_; ///< For each slot of the window.
    Seconds known_for_ = 0;
    Seconds unwatched_ = 0; ///< Within that time, as while no master ran.
};

bool is_found(const JobRun& job, const std::vector<std::string>& words) {
    const auto tags = split(lower(job.tags), '\n');
    const auto text = lower(join({job.name, job.id, job.queue, name_of(job.outcome), job.error}, "\n"));
    return std::ranges::all_of(words, [&](const std::string& word) {
        // A tag with a key matches to its end, or user:1 would find user:10.
        const auto in_tag = [&](const std::string& tag) {
            return word.find(':') < word.size() - 1 ? tag.ends_with(word)
                                                    : tag.find(word) != std::string::npos;
        };
        return text.find(word) != std::string::npos || std::ranges::any_of(tags, in_tag);
    });
}

} // namespace

Json statistics_view(const Statistics& statistics, const Selection& selection, std::size_t window,
                     Moment moment) {
    Json result{{"window", windows.at(window).name},
                {"step_seconds", windows.at(window).step},
                {"apps", Json::array()}};
    for (const auto& app : selection.apps) {
        const AppView view(statistics, app, window, moment);
        Json& of_app = result["apps"].emplace_back(view.summaries());
        if (selection.with_series)
            of_app["series"] = view.series(selection);
    }
    return result;
}

Json recent_view(const Statistics& statistics, const Selection& selection, std::size_t limit, Moment moment) {
    const auto words = split(lower(selection.search), ' ');
    Json jobs = Json::array();
    for (auto job = statistics.recent.rbegin(); job != statistics.recent.rend() && jobs.size() < limit;
         ++job) {
        if (!selection.apps.contains(job->app) || !is_found(*job, words))
            continue;
        jobs.push_back({{"app", job->app},
                        {"pool", job->pool},
                        {"queue", job->queue},
                        {"name", job->name},
                        {"id", job->id},
                        {"attempt", job->attempt},
                        {"pid", job->pid},
                        {"outcome", name_of(job->outcome)},
                        {"ended_at", format_time(moment.unix_time - moment.now + job->ended)},
                        {"run_seconds", trimmed(job->run)},
                        {"wait_seconds", job->wait < 0 ? Json() : Json(trimmed(job->wait))},
                        {"wait_estimated", job->wait_estimated},
                        {"tags", job->tags.empty() ? std::vector<std::string>() : split(job->tags, '\n')},
                        {"error", text_or_null(job->error)}});
    }
    return {{"jobs", jobs}};
}

Json timeline_view(const Statistics& statistics, const Selection& selection, Moment moment) {
    static constexpr std::array topics{"problem", "deploy", "kill", "scale", "command", "alert", "hold"};
    Json events = Json::array();
    for (auto event = statistics.timeline.rbegin(); event != statistics.timeline.rend(); ++event) {
        if (moment.unix_time - event->at < day &&
            (event->origin.app.empty() ? selection.whole_host : selection.apps.contains(event->origin.app)))
            events.push_back({{"time", format_time(event->at)},
                              {"level", name_of(event->level)},
                              {"topic", topics.at(static_cast<std::size_t>(event->topic))},
                              {"subject", event->origin.subject()},
                              {"message", event->text}});
    }
    return {{"events", events}};
}

} // namespace drover::telemetry
