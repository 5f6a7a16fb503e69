#pragma once

#include <csignal>

namespace drover::os {

/// Holds back every signal from this thread while it lives. A thread or program started meanwhile inherits
/// that.
class BlockedSignals {
public:
    BlockedSignals() {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before_);
    }
    ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }
    BlockedSignals(const BlockedSignals&) = delete;
    BlockedSignals& operator=(const BlockedSignals&) = delete;

private:
    sigset_t before_{};
};

/// `how` is SIG_BLOCK or SIG_UNBLOCK.
inline void mask_all_signals(int how) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(how, &all, nullptr);
}

} // namespace drover::os
