#pragma once

// What workers print, on its way to the log.

#include <string_view>

#include "os/fd.hpp"
#include "os/loop.hpp"
#include "telemetry/log/log.hpp"

namespace drover::master {

/// Cuts one process's output into whole lines. What it prints while it boots is held back, to be the error's
/// text if the boot fails.
class Lines {
public:
    Lines(telemetry::Log& log, std::string app, std::string pool, bool booting);

    void set_pid(int pid) { label_.pid = pid; }
    void add(std::string_view bytes);
    void end_boot();
    /// Also logs a last line that has no end.
    void finish();
    /// The start of what the boot printed, which is then not logged as output.
    std::string take_boot_text();

    [[nodiscard]] const std::string& unfinished() const { return held_; }

private:
    void relay();
    void write(std::string_view line);

    telemetry::Log& log_;
    telemetry::Event label_;
    bool booting_;
    std::string held_;
    std::string boot_text_;
};

/// A worker's own pipe, or the socket that a template's workers share where PHP has no FFI to give each its
/// own.
class Output {
public:
    /// `writer` is known only on a socket, and else 0.
    using Sink = std::function<void(pid_t writer, std::string_view bytes)>;

    Output(os::Loop& loop, os::Fd fd, Sink sink);

    /// Reads what is there now, though not for as long as someone keeps writing.
    void drain();
    /// No process holds the socket any more.
    [[nodiscard]] bool ended() const { return ended_; }
    [[nodiscard]] int fd() const { return fd_.get(); }
    /// One that does not count as a writer, as ours does on a named pipe. Empty on an error.
    [[nodiscard]] os::Fd open_reader() const;

    int kept_by = 0; ///< Which run of the output keeper has a reader.

private:
    std::size_t read_once();
    void on_readable();

    os::Fd fd_;
    Sink sink_;
    os::Watch watch_;
    os::Timer resume_;
    bool is_socket_;
    bool ended_ = false;
};

/// Both give our end, and the one to be written to, and throw std::system_error.
std::pair<os::Fd, os::Fd> make_output_pipe();
std::pair<os::Fd, os::Fd> make_output_socket();

} // namespace drover::master
