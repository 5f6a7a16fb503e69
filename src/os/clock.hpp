#pragma once

#include <chrono>
#include <ctime>

#include "base/units.hpp"

namespace drover::os {

/// The clock of every deadline. It never steps, and PHP's hrtime() reads the same one.
inline Seconds now() {
    return std::chrono::duration<Seconds>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// Only for what Laravel reckons in Unix seconds: due times, reservations and the schedule.
inline Seconds unix_time() {
    return std::chrono::duration<Seconds>(std::chrono::system_clock::now().time_since_epoch()).count();
}

/// When the host has booted, in Unix seconds.
inline Seconds boot_time() {
    timespec since_boot{};
    clock_gettime(CLOCK_BOOTTIME, &since_boot);
    return unix_time() - static_cast<Seconds>(since_boot.tv_sec);
}

/// Converts a value of now() to Unix time.
inline Seconds unix_time_of(Seconds moment) {
    return unix_time() - (now() - moment);
}

} // namespace drover::os
