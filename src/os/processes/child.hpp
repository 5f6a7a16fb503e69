#pragma once

#include "master/context.hpp"
#include "os/processes/spawn.hpp"
#include "telemetry/log/output_lines.hpp"

namespace drover::master {

/// A process of the master's own. It is killed, with what it has started, when this goes.
class Errand {
public:
    /// `failure` is empty if it exited with 0, and else has the start of its output. May destroy the errand.
    using OnEnd = std::function<void(const std::string& failure)>;

    /// `limit` may be 0. Throws std::system_error.
    Errand(Context& context, os::Command command, Seconds limit, OnEnd on_end);
    ~Errand();
    Errand(const Errand&) = delete;
    Errand& operator=(const Errand&) = delete;

    void kill(const std::string& why);

private:
    void ended(int wait_status);

    Context& context_;
    OnEnd on_end_;
    os::Timer deadline_;
    std::unique_ptr<Output> output_;
    std::string text_;
    std::string why_killed_;
    pid_t pid_ = 0;
};

/// Runs this very binary, with none of the master's variables but the one that it may need to load.
os::Command own_command(const std::vector<std::string>& arguments, int input);

/// For what must not stand in argv. Throws std::system_error.
os::Fd memory_file(std::string_view content);

} // namespace drover::master
