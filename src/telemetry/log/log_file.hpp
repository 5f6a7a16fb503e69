#pragma once

#include <atomic>
#include <functional>

#include "config/model.hpp"
#include "os/paths/guarded_directory.hpp"
#include "telemetry/log/log_writer.hpp"

namespace drover::telemetry {

/// A file that is rotated by size, between lines.
class RotatingFile final : public Destination {
public:
    /// Receives the lines that could not be written. `error` is empty if it is the same as the last time.
    using Fallback = std::function<void(std::string_view lines, const std::string& error)>;

    RotatingFile(config::LogFile config, Fallback fallback)
        : config_(std::move(config)), fallback_(std::move(fallback)) {}

    std::int64_t write(std::string_view lines) override;
    /// Any thread may call these.
    void reopen() { must_reopen_ = true; }
    [[nodiscard]] bool is_failing() const { return failing_; }
    [[nodiscard]] const config::LogFile& config() const { return config_; }

private:
    void open();
    void rotate();
    /// Writes as many lines as fit, and removes those from `lines`.
    void append(std::string_view& lines);

    const config::LogFile config_;
    Fallback fallback_;
    std::atomic<bool> must_reopen_ = false;
    std::atomic<bool> failing_ = false;
    std::optional<os::GuardedDirectory> directory_;
    os::Fd file_;
    std::string error_;
};

} // namespace drover::telemetry
