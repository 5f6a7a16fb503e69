#pragma once

// How the dashboard is stored in an upgrade's handover.

#include "base/archive.hpp"
#include "config/handover.hpp"
#include "web/dashboard.hpp"

namespace drover::web {

inline void serialize(Archive& archive, Dashboard::Saved& saved) {
    archive.field("http", saved.settings);
    archive.field("http_token", saved.own_token);
    archive.field("http_listener", saved.listener);
}

} // namespace drover::web
