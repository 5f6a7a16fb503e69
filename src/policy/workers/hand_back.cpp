#include "policy/workers/hand_back.hpp"

#include <algorithm>
#include <cmath>

namespace drover::policy {

bool counts_as_crash(Reason reason) {
    return reason == Reason::crash || reason == Reason::kill_memory || reason == Reason::hung;
}

bool releases_locks(config::HandBack mode) {
    return mode == config::HandBack::now;
}

std::optional<Seconds> hand_back_delay(const DeadAttempt& attempt, config::HandBack mode, Seconds now,
                                       Seconds unix_time) {
    // Counted from the pop, as under the stock worker. Renewals have moved the reservation's own end later.
    std::optional<Seconds> as_stock;
    if (attempt.retry_after > 0)
        as_stock = std::ceil(std::max(0.0, attempt.started + attempt.retry_after - now));
    if (mode == config::HandBack::retry_after)
        return as_stock;
    // It will be failed without running, so no lock can be in its way.
    if (attempt.is_last_try)
        return 0;
    if (attempt.holds_something)
        return as_stock;
    // The stock worker applies no back-off after a death, so ours must not cost the job its last chance.
    if (attempt.retry_until == 0)
        return attempt.backoff;
    const Seconds delay = std::min(attempt.backoff, as_stock.value_or(attempt.backoff));
    return unix_time + delay + 1 < attempt.retry_until ? delay : 0;
}

} // namespace drover::policy
