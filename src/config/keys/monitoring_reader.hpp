#pragma once

// The keys for monitoring and upkeep: `http`, `alerts`, `history` and `prune`.

#include "config/model.hpp"
#include "config/yaml/section.hpp"

namespace drover::config {

void read_http(const Field& field, Http& into);
void read_alerts(const Field& field, Alerts& into);
void read_history(const Field& field, History& into);
void read_prune(const Field& field, Prune& into);

} // namespace drover::config
