#pragma once

#include "os/loop.hpp"

namespace drover::os {

/// Runs the master's tick when something asks for one. Requests that come close together share a tick.
class Ticker {
public:
    Ticker(Loop& loop, Callback tick);

    /// For an event that someone is waiting on.
    void tick_now() { tick_within(0); }
    /// For events that come with every job, so that many of them share one tick.
    void tick_soon() { tick_within(batching_delay); }
    void tick_within(Seconds delay);
    /// Ticks that are asked for during the next `span` wait until its end.
    void rest_for(Seconds span);

private:
    static constexpr Seconds batching_delay = 0.04;

    Callback tick_;
    Timer timer_;
    bool is_ticking_ = false;
    Seconds rest_until_ = long_ago;
};

} // namespace drover::os
