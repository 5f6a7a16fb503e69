#pragma once

#include <chrono>

#include "base/units.hpp"

namespace drover::os {

/// The clock of every deadline. It never steps, and PHP's hrtime() reads the same one.
inline Seconds now() {
    return std::chrono::duration<Seconds>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// Only for what Laravel keeps in Unix seconds: due times and reservations.
inline Seconds unix_time() {
    return std::chrono::duration<Seconds>(std::chrono::system_clock::now().time_since_epoch()).count();
}

/// Converts a value of now() to Unix time.
inline Seconds unix_time_of(Seconds moment) {
    return unix_time() - (now() - moment);
}

} // namespace drover::os
