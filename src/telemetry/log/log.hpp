#pragma once

#include <deque>

#include "telemetry/log/log_file.hpp"
#include "telemetry/log/log_format.hpp"

namespace drover::telemetry {

/// Sends each event to its app's file, else to the main file, else to a descriptor. It never blocks.
class Log {
public:
    struct Settings {
        config::LogFormat format = config::LogFormat::text;
        std::map<std::string, config::LogFile> files; ///< By app; the main file has no name.

        static Settings of(const config::Config& config);
        bool operator==(const Settings&) const = default;
    };

    /// An event that is kept in memory. Each has a higher stamp than the one before, even across an upgrade.
    struct Kept {
        std::int64_t stamp = 0;
        Event event;
    };

    /// With `quiet`, only warnings are written.
    explicit Log(int fd, bool quiet = false);

    void configure(const Settings& settings);
    void write(Event event);
    void reopen();
    /// Waits for the buffers to empty, but no longer than `timeout` for each.
    void flush(Seconds timeout);

    [[nodiscard]] std::int64_t dropped() const;
    /// The files whose last write has failed.
    [[nodiscard]] std::vector<std::string> unwritable() const;
    [[nodiscard]] const Settings& settings() const { return settings_; }
    /// The latest events, for `drover logs`.
    [[nodiscard]] const std::deque<Kept>& kept() const { return kept_; }
    /// The stamp of the newest event that no longer fits in kept().
    [[nodiscard]] std::int64_t last_evicted() const { return last_evicted_; }

private:
    void send(const Event& event);
    void keep(Event event);

    Settings settings_;
    std::shared_ptr<Destination> standard_;
    std::shared_ptr<LogWriter> standard_writer_ = std::make_shared<LogWriter>();
    std::map<std::string, std::shared_ptr<RotatingFile>> files_;
    std::unique_ptr<LogWriter> file_writer_;
    bool journal_;
    bool quiet_;
    std::deque<Kept> kept_;
    std::size_t kept_size_ = 0;
    std::int64_t last_evicted_ = 0;
};

} // namespace drover::telemetry
