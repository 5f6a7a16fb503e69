#pragma once

#include <set>

#include "master/context.hpp"

namespace drover::master {

/// Which apps and pools are paused. Kept in a file, so that a pause outlasts the master.
class Pauses {
public:
    explicit Pauses(const Settings& settings);

    /// Throws std::runtime_error for a file that cannot be understood: to ignore it would start paused work.
    void load();

    /// A null `pool` means the whole app, with any pool that it gains later.
    void set(const policy::App& app, const policy::Pool* pool, bool paused);
    void apply(policy::Host& host) const;
    /// Throws std::system_error.
    void save() const;

    std::set<std::string> names; ///< APP or APP/POOL.

private:
    std::string file_;
};

} // namespace drover::master
