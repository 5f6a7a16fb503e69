#pragma once
// The part of each plan that is about holds: what may start, and what the workers have to be told.

#include "policy/workers/orders.hpp"

namespace drover::policy {

/// Brings breakers, allowances and the workers' rules up to date. An app that holds nothing costs nothing.
void update_holds(Host& host, App& app, Seconds now);

/// Sends the rules to the pool's workers that lack them. Call it before any is admitted.
void send_rules(const App& app, Pool& pool, Orders& orders, Seconds now);

/// The classes that a reading of this pool's depth should set aside.
std::vector<std::string> classes_to_set_aside(const App& app, const Pool& pool);

/// Whether the file or an operator asks for something that needs a class to be held.
bool wants_class_holds(const App& app);

} // namespace drover::policy
