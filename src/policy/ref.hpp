#pragma once

// How the rest of Drover holds the policy's state.

#include "policy/state.hpp"

namespace drover::policy {

/// A part of the state. Its holder can read it, and pass it to the policy's functions, which alone can change
/// it.
template <class Part>
class Ref {
public:
    Ref() = default;
    Ref(Part& part) : part_(&part) {}

    const Part* operator->() const { return part_; }
    const Part& operator*() const { return *part_; }
    explicit operator bool() const { return part_ != nullptr; }

private:
    friend struct Editor;
    Part* part_ = nullptr;
};

/// Valid until the next plan, which may drop a removed pool.
struct PoolRef {
    Ref<App> app;
    Ref<Pool> pool;

    explicit operator bool() const { return static_cast<bool>(pool); }
    [[nodiscard]] PoolId id() const { return {app->config.name, pool->config.name}; }
    [[nodiscard]] Origin origin() const { return {app->config.name, pool->config.name}; }
};

/// Valid until the worker is reported gone.
struct WorkerRef {
    Ref<App> app;
    Ref<Pool> pool;
    Ref<Worker> worker;

    [[nodiscard]] PoolRef pool_ref() const { return {app, pool}; }
    [[nodiscard]] Origin origin() const { return {app->config.name, pool->config.name, worker->pid}; }
};

/// These two give an empty reference if there is no such app or pool.
Ref<App> find_app(Ref<Host> host, const std::string& name);
PoolRef find_pool(Ref<Host> host, const PoolId& id);
/// Throws std::out_of_range.
WorkerRef get_worker(Ref<Host> host, const PoolId& pool, WorkerId id);

std::vector<Ref<App>> apps_of(Ref<Host> host);
std::vector<PoolRef> pools_of(Ref<App> app);
std::vector<PoolRef> pools_of(Ref<Host> host);

/// What the policy has had to say since the last call.
std::vector<Event> take_events(Ref<Host> host);

} // namespace drover::policy
