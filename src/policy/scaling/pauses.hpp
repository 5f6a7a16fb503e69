#pragma once

// What `drover pause` and `drover resume` have asked for on this host.

#include <set>

#include "policy/holds/pauses.hpp"

namespace drover::policy {

/// APP or APP/POOL. A name stays when a reload removes its pool, and applies again if that comes back.
using Pauses = std::set<std::string>;

/// A null `pool` means the whole app, with any pool that it gains later.
void set_pause(Pauses& pauses, const App& app, const Pool* pool, bool paused);

bool is_paused_without_end(const Pauses& pauses, const PoolId& pool);

/// `holds` are the pauses of a queue or a class, and those with an end.
void apply_pauses(Ref<Host> host, const Pauses& pauses, const PausesByApp& holds);

} // namespace drover::policy
