#pragma once

#include "os/processes/child.hpp"

namespace drover::workers {

/// The word on the command line that runs keep_outputs().
constexpr const char* keep_command = "keep-output";

/// A small process that holds a reader of each worker's output, for as long as there are workers. Should the
/// master die, a job can then go on printing: a write to a pipe without a reader fails, and with it the job.
class OutputKeeper {
public:
    OutputKeeper(os::Reaper& reaper, std::string socket) : reaper_(reaper), socket_(std::move(socket)) {}

    /// Call for each output, again and again. It is passed on once to each run of the process. `kept_by`
    /// notes the run that has it, and starts as 0.
    void keep(const os::OutputReader& output, int& kept_by, Seconds now);
    void stop();

private:
    void start(Seconds now);

    os::Reaper& reaper_;
    std::string socket_;
    std::optional<os::Child> child_;
    os::Fd channel_;
    int runs_ = 0;
    Seconds retry_at_ = long_ago;
};

/// Takes descriptors from standard input. Once that closes, it discards what would block a writer, unless a
/// master listens at `socket` again, and returns when no writer is left.
void keep_outputs(const std::string& socket);

} // namespace drover::workers
