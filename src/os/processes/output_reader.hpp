#pragma once

#include <string_view>

#include "os/fd.hpp"
#include "os/loop.hpp"

namespace drover::os {

/// Reads what other processes print, from a pipe or from a socket that several of them share.
class OutputReader {
public:
    /// `writer` is known only on a socket, and else 0.
    using OnOutput = std::function<void(pid_t writer, std::string_view bytes)>;

    OutputReader(Loop& loop, Fd fd, OnOutput on_output);

    /// Reads what is there now, up to a limit, so that a process that keeps writing cannot hold the caller.
    void drain();
    /// No process can write to it any more.
    [[nodiscard]] bool ended() const { return ended_; }
    [[nodiscard]] int fd() const { return fd_.get(); }
    /// Opens a second descriptor that only reads, since fd() also counts as a writer of a named pipe. Empty
    /// on an error.
    [[nodiscard]] Fd open_read_only() const;

private:
    std::size_t read_once();
    void on_readable();

    Fd fd_;
    OnOutput on_output_;
    Watch watch_;
    Timer resume_;
    bool is_socket_;
    bool ended_ = false;
};

struct OutputEnds {
    Fd reader;
    Fd writer;
};

/// Both throw std::system_error. On the socket, the kernel tells which process wrote each part.
OutputEnds make_output_pipe();
OutputEnds make_output_socket();

} // namespace drover::os
