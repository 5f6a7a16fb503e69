#pragma once

#include "os/paths/state_files.hpp"
#include "policy/scaling/pauses.hpp"

namespace drover::master {

/// Holds which apps, pools, queues and classes are paused, and keeps that in a file, so that a pause outlasts
/// the master.
class PauseFile {
public:
    /// Its part of an upgrade's handover.
    struct Saved {
        policy::Pauses pools;
        policy::PausesByApp holds;
    };

    PauseFile(policy::Ref<policy::Host> host, const os::StateFiles& state_files);

    /// Throws std::runtime_error for a file that cannot be understood: to ignore it would start paused work.
    void load();
    /// A null `pool` means the whole app. It takes effect at once, and lasts once write() has been called.
    void set(const policy::App& app, const policy::Pool* pool, bool paused);
    /// These two are for a queue or a class, and for a pause with an end. The second returns how many it
    /// ends.
    void add(const policy::App& app, const policy::Pause& pause);
    int end(const policy::App& app, const policy::HoldTarget& target);
    /// Throws std::system_error.
    void write() const;
    /// For the pools that a reload has added.
    void apply() const { policy::apply_pauses(host_, saved_.pools, saved_.holds); }
    /// Ends those whose time is up, and returns the time until the next one's is.
    std::optional<Seconds> expire();

    [[nodiscard]] const Saved& save() const { return saved_; }
    void restore(const Saved& saved) { saved_ = saved; }

private:
    policy::Ref<policy::Host> host_;
    std::string path_; ///< Empty: none is kept.
    Saved saved_;
};

} // namespace drover::master
