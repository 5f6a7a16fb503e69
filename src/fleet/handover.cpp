#include "fleet/handover.hpp"

#include "base/archive.hpp"

namespace drover::fleet {

static void serialize(Archive& archive, Member::Saved& saved) {
    archive.field("id", saved.id);
    archive.field("address", saved.location.redis);
    archive.field("prefix", saved.location.prefix);
    policy::Membership& membership = saved.membership;
    archive.field("pauses", membership.pauses);
    archive.field("holds", membership.holds);
    archive.field("clock_ahead", membership.clock_ahead);
    archive.field("awaited", membership.awaited);
    archive.field("joined_at", membership.joined_at);
    archive.field("heard_at", membership.heard_at);
    archive.field("restart_seen", membership.restart_seen);
    archive.field("restart_generation", membership.restart_generation);
    archive.field("restart_done", membership.restart_done);
    archive.field("restart_text", membership.restart_result.text);
    int restart_status = membership.restart_result.succeeded ? 0 : 1;
    archive.field("restart_status", restart_status);
    if (archive.is_reading())
        membership.restart_result.succeeded = restart_status == 0;
}

void serialize(Archive& archive, Fleets::Saved& saved) {
    archive.field("fleets", saved.members);
}

} // namespace drover::fleet
