#pragma once

// What each master tells the others of itself, with each beat.

#include "policy/fleet/membership.hpp"

namespace drover::fleet {

/// A text that a summary lacks is "?".
struct Summary {
    std::string name = "?";
    std::string version = "?";
    std::string state = "?"; ///< Only shown, so that a later version may have further ones.
    std::string release = "?";
    std::int64_t generation = 0;
    std::int64_t uptime = 0;
    std::int64_t workers = 0;
    std::int64_t busy = 0;
    bool has_own_pause = false;
    std::int64_t pause_followed = 0; ///< The latest order of each kind that it has carried out.
    std::int64_t restart_followed = 0;
    policy::Result restart_result{true, "?"};
    std::optional<std::int64_t> hold_followed; ///< Nothing from a version without holds.
};

Summary summarize(const policy::Host& host, const policy::App& app, const policy::Membership& membership,
                  std::string name, Seconds now);

std::string encode(const Summary& summary);
/// Takes what it can, whatever version or stranger wrote the text.
Summary parse_summary(const std::string& text);

} // namespace drover::fleet
