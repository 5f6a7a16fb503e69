#pragma once

// What `drover pause` and `drover resume` have asked for on this host.

#include <set>

#include "policy/ref.hpp"

namespace drover::policy {

/// APP or APP/POOL. A name stays when a reload removes its pool, and applies again if that comes back.
using Pauses = std::set<std::string>;

/// A null `pool` means the whole app, with any pool that it gains later.
void set_pause(Pauses& pauses, const App& app, const Pool* pool, bool paused);

void apply_pauses(Ref<Host> host, const Pauses& pauses);

} // namespace drover::policy
