#pragma once

#include <optional>

#include "config/model.hpp"

namespace drover::policy {

/// An attempt whose worker has died.
struct DeadAttempt {
    Seconds started = 0;
    Seconds retry_after = 0; ///< 0: not known.
    Seconds backoff = 0;
    Seconds retry_until = 0; ///< In Unix seconds; 0 for none.
    bool is_last_try = false;
    bool holds_something = false; ///< Such as a lock, which its next attempt would meet.
};

/// How long from now its job should be due again. Nothing if it is to be left as it is.
std::optional<Seconds> hand_back_delay(const DeadAttempt& attempt, config::HandBack mode, Seconds now,
                                       Seconds unix_time);

} // namespace drover::policy
