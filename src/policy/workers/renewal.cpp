#include "policy/workers/renewal.hpp"

#include <algorithm>
#include <cmath>

namespace drover::policy {

void ClockWatch::observe(Seconds now, Seconds unix_time) {
    const Seconds present = unix_time - now;
    if (offset && std::abs(present - *offset) > 0.5)
        stepped_at = now;
    offset = present;
}

bool is_renewal_due(const Renewals& renewals, Seconds job_started, Seconds retry_after, int connection,
                    const ClockWatch& clock, Seconds now) {
    if (retry_after <= 0)
        return false;
    if (clock.stepped_at > std::max(renewals.last, job_started))
        return true;
    // Laravel rounds its own expiry down to a whole second.
    if (!renewals.has_begun())
        return now >= job_started + (retry_after - 1) / 3;
    // A renewal can be lost with its connection, or with a failover, so each new connection repeats it.
    return now >= renewals.last + retry_after / 3 || connection != renewals.connection;
}

} // namespace drover::policy
