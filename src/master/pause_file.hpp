#pragma once

#include "os/paths/state_files.hpp"
#include "policy/scaling/pauses.hpp"

namespace drover::master {

/// Holds which apps and pools are paused, and keeps that in a file, so that a pause outlasts the master.
class PauseFile {
public:
    PauseFile(policy::Ref<policy::Host> host, const os::StateFiles& state_files);

    /// Throws std::runtime_error for a file that cannot be understood: to ignore it would start paused work.
    void load();
    /// A null `pool` means the whole app. It takes effect at once, and lasts once write() has been called.
    void set(const policy::App& app, const policy::Pool* pool, bool paused);
    /// Throws std::system_error.
    void write() const;
    /// For the pools that a reload has added.
    void apply() const { policy::apply_pauses(host_, pauses_); }

    [[nodiscard]] policy::Pauses save() const { return pauses_; }
    void restore(const policy::Pauses& saved) { pauses_ = saved; }

private:
    policy::Ref<policy::Host> host_;
    std::string path_; ///< Empty: none is kept.
    policy::Pauses pauses_;
};

} // namespace drover::master
