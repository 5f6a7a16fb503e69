#pragma once

#include <list>

#include "os/processes/output_reader.hpp"
#include "telemetry/log/event_log.hpp"

namespace drover::workers {

/// The outputs of templates. Where PHP has no FFI, a forked worker cannot take a pipe of its own and goes on
/// writing to its template's, so each of these stays until its last writer has gone.
class SharedOutputs {
public:
    /// The lines of the worker that this process is, or belongs to; else null.
    using LinesOf = std::function<telemetry::OutputLines*(pid_t writer)>;
    /// Each one's descriptor and app.
    using Saved = std::vector<std::pair<int, std::string>>;

    SharedOutputs(os::Loop& loop, const telemetry::EventLog& events, LinesOf lines_of)
        : loop_(loop), events_(events), lines_of_(std::move(lines_of)) {}

    void add(os::Fd fd, const std::string& app);
    void drain();
    void drop_ended();
    /// `kept_by` is for OutputKeeper::keep().
    void each(const std::function<void(const os::OutputReader&, int& kept_by)>& visit);

    [[nodiscard]] Saved save() const;
    void restore(const Saved& saved);

private:
    struct Entry {
        std::string app;
        telemetry::OutputLines other_lines; ///< For what no worker has written.
        std::unique_ptr<os::OutputReader> reader;
        int kept_by = 0;
    };

    os::Loop& loop_;
    const telemetry::EventLog& events_;
    LinesOf lines_of_;
    std::list<Entry> entries_;
};

} // namespace drover::workers
