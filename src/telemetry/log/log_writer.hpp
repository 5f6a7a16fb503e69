#pragma once

#include <memory>
#include <string>

#include "base/units.hpp"

namespace drover::telemetry {

/// Where lines end up. It is called only from a writer's thread, and may block.
class Destination {
public:
    Destination() = default;
    Destination(const Destination&) = delete;
    Destination& operator=(const Destination&) = delete;
    virtual ~Destination() = default;

    /// Returns how many of the lines are lost.
    virtual std::int64_t write(std::string_view lines) = 0;
};

std::shared_ptr<Destination> descriptor_destination(int fd);

/// Writes from a thread of its own, so that a stalled reader or disk never holds the master. What does not
/// fit its buffer is dropped and counted. Any thread may call it.
class LogWriter {
public:
    LogWriter();
    ~LogWriter();
    LogWriter(const LogWriter&) = delete;
    LogWriter& operator=(const LogWriter&) = delete;

    /// Lines that are not `urgent` are the first to be dropped.
    void add(const std::shared_ptr<Destination>& to, std::string_view lines, bool urgent);
    /// Waits for the buffer to empty, but no longer than `timeout`.
    void flush(Seconds timeout);
    [[nodiscard]] std::int64_t dropped() const;
    /// The number of dropped lines that no earlier call has returned. It is 0 while the buffer is still
    /// backed up or writes still fail.
    std::int64_t take_dropped();

private:
    struct Buffer;
    std::shared_ptr<Buffer> buffer_;
};

} // namespace drover::telemetry
