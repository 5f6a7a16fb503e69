#pragma once

#include <string_view>

#include "telemetry/log/log.hpp"

namespace drover::telemetry {

/// Cuts one process's output into whole lines for the log. What it prints while it boots is held back, to be
/// the error's text if the boot fails.
class OutputLines {
public:
    OutputLines(Log& log, Origin origin, bool booting);

    void set_pid(int pid) { origin_.pid = pid; }
    void add(std::string_view bytes);
    void end_boot();
    /// Also logs a last line that has no end.
    void finish();
    /// The start of what the boot printed, which is then not logged as output.
    std::string take_boot_text();

    [[nodiscard]] const std::string& unfinished() const { return held_; }

private:
    void write_whole_lines();
    void write(std::string_view line);

    Log& log_;
    Origin origin_;
    bool booting_;
    std::string held_;
    std::string boot_text_;
};

} // namespace drover::telemetry
