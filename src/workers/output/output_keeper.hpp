#pragma once

#include "os/processes/child.hpp"

namespace drover::master {

/// The hidden command that runs keep_outputs().
constexpr const char* keep_command = "keep-output";

/// A small process that holds a reader of each worker's output, for as long as there are workers. Should the
/// master die, a job can then go on printing: a write to a pipe without a reader fails, and with it the job.
class OutputKeeper {
public:
    explicit OutputKeeper(Context& context) : context_(context) {}

    /// Call for each output, again and again. It is passed on once to each run of the process.
    void keep(Output& output, Seconds now);
    void stop();

private:
    void start(Seconds now);

    Context& context_;
    std::unique_ptr<Errand> child_;
    os::Fd channel_;
    int runs_ = 0;
    Seconds retry_at_ = long_ago;
};

/// Takes descriptors from standard input. Once that closes, it discards what would block a writer, unless a
/// master listens at `socket` again, and returns when no writer is left.
void keep_outputs(const std::string& socket);

} // namespace drover::master
