#pragma once

#include <cstdint>
#include <memory>

#include "base/units.hpp"
#include "telemetry/event.hpp"

namespace drover::telemetry {

/// Writes events to a descriptor from a thread of its own, so that a stalled reader or disk never holds the
/// master. What does not fit its buffer is dropped and counted, workers' output first.
class Log {
public:
    /// With `quiet`, only warnings are written.
    explicit Log(int fd, bool quiet = false);
    ~Log();
    Log(const Log&) = delete;
    Log& operator=(const Log&) = delete;

    void write(const Event& event);
    /// Waits for the buffer to empty, but no longer than `patience`.
    void flush(Seconds patience);
    [[nodiscard]] std::int64_t dropped() const;

private:
    struct Buffer;
    [[nodiscard]] std::string format(const Event& event) const;

    std::shared_ptr<Buffer> buffer_;
    bool journal_;
    bool quiet_;
    std::int64_t dropped_reported_ = 0;
};

} // namespace drover::telemetry
