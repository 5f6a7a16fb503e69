#pragma once

#include "policy/ref.hpp"
#include "telemetry/log/output_lines.hpp"
#include "telemetry/statistics/statistics.hpp"

namespace drover::telemetry {

/// Where every component says what has happened. It writes to the log and to the timeline, in the order of
/// events.
class EventLog {
public:
    EventLog(policy::Ref<policy::Host> host, Log& log, Statistics& statistics)
        : host_(host), log_(log), statistics_(statistics) {}

    void add(Level level, Origin origin, std::string text, Topic topic = Topic::none);
    /// The policy does no I/O, so its events wait in its state until this is called, or the next one is
    /// added.
    void write_policy_events();

    /// For what a process prints.
    [[nodiscard]] OutputLines lines_of(Origin origin, bool booting) const {
        return {log_, std::move(origin), booting};
    }

private:
    void write(Event event);

    policy::Ref<policy::Host> host_;
    Log& log_;
    Statistics& statistics_;
};

} // namespace drover::telemetry
