#include "os/ticker.hpp"

#include <algorithm>

#include "os/clock.hpp"

namespace drover::os {
namespace {

constexpr Seconds timer_resolution = 0.001;

} // namespace

Ticker::Ticker(Loop& loop, Callback tick)
    : tick_(std::move(tick)), timer_(loop, [this] {
          is_ticking_ = true;
          tick_();
          is_ticking_ = false;
      }) {}

void Ticker::tick_within(Seconds delay) {
    const Seconds rest = rest_until_ - now();
    if (rest > timer_resolution)
        delay = std::max(delay, rest);
    // A timer that its own callback restarts with no delay would run again before libuv polls any descriptor.
    if (is_ticking_)
        delay = std::max(delay, timer_resolution);
    timer_.within(delay);
}

void Ticker::rest_for(Seconds span) {
    rest_until_ = now() + span;
}

} // namespace drover::os
