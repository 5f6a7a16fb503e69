#include "workers/output/output_keeper.hpp"

#include <array>
#include <cstring>

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "os/sockets/unix_socket.hpp"

namespace drover::workers {
namespace {

/// One byte, with room for one descriptor beside it.
struct DescriptorMessage {
    char byte = 0;
    iovec data{&byte, 1};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
    msghdr header{nullptr, 0, &data, 1, control.data(), control.size(), 0};
};

bool send_descriptor(int channel, int fd) {
    DescriptorMessage message;
    cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
    *rights = {CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), &fd, sizeof fd);
    return sendmsg(channel, &message.header, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
}

/// False once the channel has closed.
bool receive_descriptor(int channel, std::vector<os::Fd>& into) {
    DescriptorMessage message;
    if (recvmsg(channel, &message.header, 0) <= 0)
        return false;
    if (const cmsghdr* rights = CMSG_FIRSTHDR(&message.header)) {
        int fd = -1;
        std::memcpy(&fd, CMSG_DATA(rights), sizeof fd);
        into.emplace_back(fd);
    }
    return true;
}

/// Waits until standard input, if it is watched, has news, and closes the outputs that have no writer left.
bool await_news(std::vector<os::Fd>& outputs, bool watch_input, int milliseconds) {
    std::vector<pollfd> watched;
    watched.reserve(outputs.size() + 1);
    for (const auto& output : outputs)
        watched.push_back({output.get(), 0, 0});
    watched.push_back({watch_input ? STDIN_FILENO : -1, POLLIN, 0});
    poll(watched.data(), watched.size(), milliseconds);
    std::vector<os::Fd> open;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
        if (watched[i].revents == 0)
            open.push_back(std::move(outputs[i]));
    }
    outputs = std::move(open);
    return watched.back().revents != 0;
}

bool has_master(const std::string& socket) {
    try {
        os::connect_to(socket, SOCK_STREAM | SOCK_NONBLOCK);
        return true;
    } catch (const std::system_error&) {
        return false;
    }
}

/// Discards what an output holds. The next master can open a named pipe, so one that is not yet half full is
/// left for it. A socket it cannot open.
void make_room(const os::Fd& output, const std::string& socket) {
    int held = 0;
    ioctl(output.get(), FIONREAD, &held);
    const int capacity = fcntl(output.get(), F_GETPIPE_SZ);
    if (held == 0 || (capacity > 0 && (held < capacity / 2 || has_master(socket))))
        return;
    std::array<char, 65536> chunk; // NOLINT(cppcoreguidelines-pro-type-member-init)
    for (int reads = 0; reads < 1000; ++reads) {
        if (read(output.get(), chunk.data(), chunk.size()) <= 0)
            break;
    }
}

} // namespace

void OutputKeeper::keep(const os::OutputReader& output, int& kept_by, Seconds now) {
    if (!child_ && now >= retry_at_)
        start(now);
    if (!child_ || kept_by == runs_)
        return;
    if (send_descriptor(channel_.get(), output.open_read_only().get()))
        kept_by = runs_;
}

void OutputKeeper::start(Seconds now) {
    retry_at_ = now + 1;
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
        return;
    channel_ = os::Fd(ends[0]);
    const os::Fd theirs(ends[1]);
    try {
        const auto on_exit = [this](const os::Exit&) { child_.reset(); };
        child_.emplace(reaper_, os::own_command({keep_command, socket_}, theirs.get()),
                       os::Child::Options{.on_exit = on_exit});
        ++runs_;
    } catch (const std::system_error&) { // workers run without it, and the next look tries again
    }
}

void OutputKeeper::stop() {
    child_.reset();
    channel_ = {};
    retry_at_ = long_ago;
}

void keep_outputs(const std::string& socket) {
    prctl(PR_SET_NAME, "drover-output");
    os::raise_descriptor_limit();
    std::vector<os::Fd> outputs;
    for (bool has_channel = true; has_channel;) {
        if (await_news(outputs, true, -1))
            has_channel = receive_descriptor(STDIN_FILENO, outputs);
    }
    while (!outputs.empty()) {
        for (const auto& output : outputs)
            make_room(output, socket);
        await_news(outputs, false, 10);
    }
}

} // namespace drover::workers
