#include "os/processes/output_reader.hpp"

#include <array>
#include <cstring>

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "os/paths/path_walk.hpp"

namespace drover::os {
namespace {

/// The most bytes that one writer gets before the loop turns to others.
constexpr std::size_t bytes_per_turn = 64 << 10;
/// How long a pipe is left unread after a small write.
constexpr Seconds pipe_batching_delay = 0.04;

bool is_socket(int fd) {
    struct stat info {};
    return fstat(fd, &info) == 0 && S_ISSOCK(info.st_mode);
}

pid_t writer_of(msghdr& message) {
    ucred writer{};
    const cmsghdr* header = CMSG_FIRSTHDR(&message);
    if (header && header->cmsg_type == SCM_CREDENTIALS)
        std::memcpy(&writer, CMSG_DATA(header), sizeof writer);
    return writer.pid;
}

} // namespace

OutputReader::OutputReader(Loop& loop, Fd fd, OnOutput on_output)
    : fd_(std::move(fd)), on_output_(std::move(on_output)),
      watch_(loop, fd_.get(), [this] { on_readable(); }),
      resume_(loop, [this] { watch_.want(!ended_, false); }), is_socket_(is_socket(fd_.get())) {}

std::size_t OutputReader::read_once() {
    std::array<char, bytes_per_turn> chunk; // NOLINT(cppcoreguidelines-pro-type-member-init)
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred))> control{};
    iovec into{chunk.data(), chunk.size()};
    msghdr message{nullptr, 0, &into, 1, control.data(), control.size(), 0};
    // The kernel never joins two writers' bytes in one message.
    const auto got = is_socket_ ? recvmsg(fd_.get(), &message, MSG_CMSG_CLOEXEC)
                                : read(fd_.get(), chunk.data(), chunk.size());
    ended_ = got == 0;
    if (got <= 0)
        return 0;
    const auto size = static_cast<std::size_t>(got);
    on_output_(is_socket_ ? writer_of(message) : 0, {chunk.data(), size});
    return size;
}

void OutputReader::on_readable() {
    std::size_t last = read_once();
    std::size_t total = last;
    while (is_socket_ && last > 0 && total < bytes_per_turn) {
        last = read_once();
        total += last;
    }
    // Small writes are left to gather in a pipe, so that each does not wake us. A socket holds too few writes
    // for that.
    if (ended_ || (!is_socket_ && total < bytes_per_turn / 4)) {
        watch_.want(false, false);
        resume_.start(pipe_batching_delay);
    }
}

Fd OutputReader::open_read_only() const {
    if (is_socket_)
        return Fd(fcntl(fd_.get(), F_DUPFD_CLOEXEC, 0));
    return Fd(open(path_of(fd_).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

void OutputReader::drain() {
    for (std::size_t total = 0; total < 4 * bytes_per_turn;) {
        const std::size_t got = read_once();
        if (got == 0)
            return;
        total += got;
    }
}

OutputEnds make_output_pipe() {
    std::array<int, 2> ends{};
    check(pipe2(ends.data(), O_CLOEXEC), "create its output");
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    return {Fd(ends[0]), Fd(ends[1])};
}

OutputEnds make_output_socket() {
    std::array<int, 2> ends{};
    check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "create its output");
    const int on = 1;
    setsockopt(ends[0], SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    return {Fd(ends[0]), Fd(ends[1])};
}

} // namespace drover::os
