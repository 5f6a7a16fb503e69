#pragma once

// When a running job's reservation is renewed.

#include <optional>

#include "base/units.hpp"

namespace drover::policy {

/// Notices when the wall clock steps. Every expiry in the broker is then wrong.
struct ClockWatch {
    std::optional<Seconds> offset; ///< Of the wall clock from the monotonic one.
    Seconds stepped_at = long_ago;

    void observe(Seconds now, Seconds unix_time);
};

/// The renewals of one job's reservation.
struct Renewals {
    Seconds last = long_ago;
    int connection = 0; ///< Which of the connections to the broker carried the last one.

    [[nodiscard]] bool has_begun() const { return last != long_ago; }
};

/// A renewal is due every third of `retry_after`, so a job that ends sooner costs the broker nothing.
/// `connection` counts the connections that have been made to the broker.
bool is_renewal_due(const Renewals& renewals, Seconds job_started, Seconds retry_after, int connection,
                    const ClockWatch& clock, Seconds now);

} // namespace drover::policy
