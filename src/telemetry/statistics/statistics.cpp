#include "telemetry/statistics/statistics.hpp"

#include <algorithm>
#include <utility>

namespace drover::telemetry {
namespace {

bool has_room(const Statistics::SeriesMap& all, const std::string& app) {
    if (all.size() < Statistics::name_limit)
        return true;
    const auto names = std::distance(all.lower_bound({app}), all.lower_bound({app + '\0'}));
    return std::cmp_less(names, Statistics::names_for_each_app);
}

bool has_room(const std::map<Statistics::Key, Totals>& all, const std::string& /*app*/) {
    return all.size() < Statistics::label_limit;
}

template <class Value>
Value& entry_for(std::map<Statistics::Key, Value>& all, Statistics::Key key, Seconds now) {
    if (!key[2].empty() && !all.contains(key) && !has_room(all, key[0]))
        key[2] = Statistics::other;
    const bool is_new = !all.contains(key);
    Value& value = all[key];
    value.last_used = is_new ? now : std::max(value.last_used, now);
    return value;
}

template <class Change>
void each_present_slot(Series& series, Seconds now, Change change) {
    for (std::size_t i = 0; i < windows.size(); ++i) {
        auto& slots = series.slots.at(i);
        const auto number = windows.at(i).slot_at(now);
        if (slots.empty() || slots.back().number < number) {
            std::erase_if(slots,
                          [&](const Slot& slot) { return slot.number <= number - windows.at(i).slots; });
            slots.push_back({number});
        }
        change(slots.back());
    }
}

void add_sample(Slot& slot, const Levels& levels, Seconds unix_time) {
    slot.levels.raise_to(levels);
    if (unix_time > 0 && (slot.first_sample == 0 || unix_time < slot.first_sample))
        slot.first_sample = unix_time;
}

/// The commonest kind gives way, so that scaling or a crash loop does not push out the day's deploys.
void trim_timeline(std::deque<Event>& timeline) {
    if (timeline.size() <= Statistics::timeline_limit)
        return;
    std::map<Topic, int> counts;
    for (const auto& each : timeline)
        ++counts[each.topic];
    const auto commonest =
        std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
    timeline.erase(std::ranges::find(timeline, commonest->first, &Event::topic));
}

} // namespace

void Levels::raise_to(const Levels& other) {
    waiting = std::max(waiting, other.waiting);
    running = std::max(running, other.running);
    workers = std::max(workers, other.workers);
    is_partial = is_partial || other.is_partial;
    is_capped = is_capped || other.is_capped;
}

void Statistics::count(JobRun job) {
    const auto add_to = [&job](auto& into) {
        ++into.outcomes[job.outcome];
        into.run.add(job.run);
        if (job.wait >= 0)
            into.wait.add(job.wait);
    };
    for (Series* series :
         {&entry_for(queues, {job.app, job.pool, job.queue}, job.ended),
          &entry_for(classes, {job.app, "", job.name.empty() ? other : job.name}, job.ended)}) {
        each_present_slot(*series, job.ended, [&](Slot& slot) {
            add_to(slot);
            slot.wait_estimated = slot.wait_estimated || job.wait_estimated;
        });
    }
    add_to(entry_for(totals, {job.app, "", job.queue}, job.ended));
    recent.push_back(std::move(job));
    if (recent.size() > recent_limit)
        recent.pop_front();
}

void Statistics::sample(const Key& key, const Levels& levels, Seconds now, Seconds unix_time) {
    const bool is_sum = key[1].empty() || key[2].empty();
    each_present_slot(entry_for(is_sum ? sums : queues, key, now), now,
                      [&](Slot& slot) { add_sample(slot, levels, unix_time); });
}

void Statistics::expect(const std::string& app, const std::string& queue, Seconds now) {
    entry_for(totals, {app, "", queue}, now);
}

void Statistics::add_to_timeline(Event event) {
    event.text.resize(std::min<std::size_t>(event.text.size(), 1000));
    timeline.push_back(std::move(event));
    ++timeline_changes;
    trim_timeline(timeline);
}

void Statistics::restore(SeriesMap& series, const Key& key, std::size_t window, const Slot& slot) {
    const Seconds start = static_cast<Seconds>(slot.number) * windows.at(window).step;
    // It was within the limit on names when it was saved, and the order of loading must not change that.
    Series& restored = series.try_emplace(key, Series{.last_used = start}).first->second;
    restored.last_used = std::max(restored.last_used, start);
    auto& slots = restored.slots.at(window);
    auto place = std::ranges::lower_bound(slots, slot.number, {}, &Slot::number);
    if (place == slots.end() || place->number != slot.number)
        place = slots.insert(place, {slot.number});
    place->outcomes.add(slot.outcomes);
    place->run.add(slot.run);
    place->wait.add(slot.wait);
    place->wait_estimated = place->wait_estimated || slot.wait_estimated;
    add_sample(*place, slot.levels, slot.first_sample);
}

void Statistics::restore(Event event) {
    const auto place = std::ranges::find_if(timeline, [&](const Event& each) { return each.at > event.at; });
    timeline.insert(place, std::move(event));
    trim_timeline(timeline);
}

void Statistics::forget_old(Seconds now) {
    const auto is_old = [&](const auto& entry) { return now - entry.second.last_used > day; };
    for (auto* all : {&sums, &queues, &classes})
        std::erase_if(*all, is_old);
    std::erase_if(totals, is_old);
}

OutcomeCounts Statistics::recent_outcomes(const std::string& app, policy::Period period, Seconds now) const {
    static_assert(windows[0].step * windows[0].slots == 300 && windows[1].step * windows[1].slots == 3600);
    return outcomes_of(app, period == policy::Period::last_hour ? 1 : 0, now);
}

OutcomeCounts Statistics::outcomes_of(const std::string& app, std::size_t window, Seconds now) const {
    OutcomeCounts sum;
    const auto before = windows.at(window).slot_at(now) - windows.at(window).slots;
    for (auto entry = classes.lower_bound({app}); entry != classes.end() && entry->first[0] == app; ++entry) {
        for (const Slot& slot : entry->second.slots.at(window)) {
            if (slot.number > before)
                sum.add(slot.outcomes);
        }
    }
    return sum;
}

} // namespace drover::telemetry
