#pragma once

// When the job of a dead worker comes back, and what its death counts as. workers/reservations/hand_backs
// carries that out.

#include <optional>

#include "policy/state.hpp"

namespace drover::policy {

/// A hand-back is given up once its broker has been down for this long. By then `retry_after` has returned
/// the job.
constexpr Seconds longest_hand_back = 3600;

/// An attempt whose worker has died.
struct DeadAttempt {
    Seconds started = 0;
    Seconds retry_after = 0; ///< 0: not known.
    Seconds backoff = 0;
    Seconds retry_until = 0; ///< In Unix seconds; 0 for none.
    bool is_last_try = false;
    bool holds_something = false; ///< Such as a lock, which its next attempt would meet.
};

/// Whether this end of its worker counts towards a job's max_crashes. Laravel's own timeout and a stop do
/// not.
bool counts_as_crash(Reason reason);

/// Whether the locks of a dead attempt are released for it. The stock worker leaves them to expire.
bool releases_locks(config::HandBack mode);

/// How long from now its job should be due again. Nothing if it is to be left as it is.
std::optional<Seconds> hand_back_delay(const DeadAttempt& attempt, config::HandBack mode, Seconds now,
                                       Seconds unix_time);

} // namespace drover::policy
