#pragma once

#include "jobs/history/figures.hpp"
#include "os/paths/state_files.hpp"
#include "os/processes/child.hpp"
#include "os/sockets/stream.hpp"
#include "os/ticker.hpp"
#include "telemetry/log/event_log.hpp"

namespace drover::jobs {

/// The master's side of the history. It gathers attempts, figures and events, and passes them in batches to a
/// writer process, which runs only while there is something to write. It never waits: what a slow or failing
/// disk cannot take is dropped, and reported.
class Recorder {
public:
    /// Its part of an upgrade's handover.
    struct Saved {
        config::History settings;
        std::string unsent;
        SavedFigures::Saved figures;
    };

    Recorder(const policy::Host& host, telemetry::Statistics& statistics, telemetry::EventLog& events,
             os::Ticker& ticker, os::Reaper& reaper, const os::StateFiles& state_files);

    /// Returns whether the settings have changed.
    bool configure(const config::History& settings);
    void record(const telemetry::EndedAttempt& ended);
    /// For the run of a scheduled task. Its host is filled in.
    void add(Attempt attempt);
    void review(Seconds now);
    /// Calls back once all that is recorded so far is in the file, or after a moment if the disk is slow.
    void when_written(os::Callback callback);
    /// Call again and again, once all workers are gone. True when all is written, and the writer has left.
    bool close();

    [[nodiscard]] bool is_on() const { return settings_.enabled && !path_.empty(); }
    [[nodiscard]] const config::History& settings() const { return settings_; }
    [[nodiscard]] const std::string& path() const { return path_; }
    /// Why attempts are being lost, or empty.
    [[nodiscard]] const std::string& problem() const { return problem_; }

    [[nodiscard]] Saved save() const { return {settings_, unsent_, figures_.state}; }
    void restore(const Saved& saved);

private:
    struct Waiter {
        std::int64_t batch = 0;
        Seconds deadline = 0;
        os::Callback callback;
    };

    void send_batch();
    void start_writer();
    void read_from_writer();
    void batch_ended(const CommitResult& result);
    void writer_ended(const os::Exit& exit);
    void set_problem(const std::string& problem);
    void call_waiters(Seconds now);
    [[nodiscard]] bool sends_figures() const { return figures_.state.has_loaded && problem_.empty(); }
    [[nodiscard]] bool is_writing() const { return batches_ended_ < batches_sent_; }

    const policy::Host& host_;
    telemetry::EventLog& events_;
    os::Ticker& ticker_;
    os::Reaper& reaper_;
    std::string path_;
    config::History settings_{.enabled = false};

    SavedFigures figures_;
    std::string unsent_; ///< The lines of attempts.
    std::int64_t unsent_attempts_ = 0;
    std::int64_t attempts_in_batch_ = 0;
    std::int64_t lost_attempts_ = 0;
    std::int64_t batches_sent_ = 0;
    std::int64_t batches_ended_ = 0;
    Seconds sent_at_ = 0;
    Seconds writer_stays_until_ = long_ago;
    bool is_closing_ = false;
    std::string problem_;
    std::vector<Waiter> waiters_;

    std::optional<os::Child> writer_;
    std::unique_ptr<os::Stream> channel_;
    os::Timer next_batch_;
    os::Timer dismissal_;
};

} // namespace drover::jobs
