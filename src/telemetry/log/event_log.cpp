#include "telemetry/log/event_log.hpp"

#include "os/clock.hpp"

namespace drover::telemetry {

void EventLog::add(Level level, Origin origin, std::string text, Topic topic) {
    write_policy_events();
    write({level, std::move(origin), std::move(text), topic});
}

void EventLog::write_policy_events() {
    for (auto& event : policy::take_events(host_))
        write(std::move(event));
}

void EventLog::write(Event event) {
    event.at = os::unix_time();
    if (event.topic != Topic::none || event.level >= Level::warning)
        statistics_.add_to_timeline(event);
    // A log's path may lead through the release that has just been replaced.
    if (event.topic == Topic::deploy)
        log_.reopen();
    log_.write(std::move(event));
}

} // namespace drover::telemetry
