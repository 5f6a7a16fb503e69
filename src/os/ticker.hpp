#pragma once

#include "os/loop.hpp"

namespace drover::os {

/// Runs the master's tick when something asks for one. Requests that come close together share a tick.
class Ticker {
public:
    Ticker(Loop& loop, Callback tick);

    /// For news that someone waits on.
    void tick_now() { tick_within(0); }
    /// For news that comes with every job.
    void tick_soon() { tick_within(0.04); }
    void tick_within(Seconds delay);
    /// Holds back the ticks that are asked for in the next `span`.
    void rest_for(Seconds span);

private:
    Callback tick_;
    Timer timer_;
    bool is_ticking_ = false;
    Seconds rest_until_ = long_ago;
};

} // namespace drover::os
