#include "telemetry/log/output_lines.hpp"

#include <array>
#include <cstring>

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/text.hpp"
#include "os/paths/path_walk.hpp"

namespace drover::master {
namespace {

constexpr std::size_t line_limit = 16 << 10;
constexpr std::size_t boot_text_limit = 3000;
constexpr std::size_t turn_limit = 64 << 10;

bool is_socket(int fd) {
    struct stat info {};
    return fstat(fd, &info) == 0 && S_ISSOCK(info.st_mode);
}

} // namespace

Lines::Lines(telemetry::Log& log, std::string app, std::string pool, bool booting)
    : log_(log), label_{telemetry::Level::output, std::move(app), std::move(pool)}, booting_(booting) {}

void Lines::add(std::string_view bytes) {
    if (booting_)
        boot_text_ += bytes.substr(0, boot_text_limit - boot_text_.size());
    held_ += bytes;
    if (!booting_ || held_.size() > line_limit)
        relay();
}

void Lines::relay() {
    std::string_view rest = held_;
    while (true) {
        const auto end = rest.substr(0, line_limit + 1).find('\n');
        if (end == std::string_view::npos && rest.size() <= line_limit)
            break;
        write(rest.substr(0, std::min(end, line_limit)));
        rest.remove_prefix(end == std::string_view::npos ? line_limit : end + 1);
    }
    held_ = std::string(rest);
}

void Lines::write(std::string_view line) {
    if (trim(line).empty())
        return;
    auto event = label_;
    event.text = line.substr(0, line.size() - (line.ends_with('\r') ? 1 : 0));
    log_.write(event);
}

void Lines::end_boot() {
    booting_ = false;
    boot_text_ = {};
    relay();
}

void Lines::finish() {
    end_boot();
    write(std::exchange(held_, {}));
}

std::string Lines::take_boot_text() {
    held_.clear();
    std::vector<std::string> lines;
    for (const auto& line : split(std::exchange(boot_text_, {}), '\n')) {
        if (!trim(line).empty())
            lines.emplace_back(trim(line));
    }
    return join(lines, "\n");
}

Output::Output(os::Loop& loop, os::Fd fd, Sink sink)
    : fd_(std::move(fd)), sink_(std::move(sink)), watch_(loop, fd_.get(), [this] { on_readable(); }),
      resume_(loop, [this] { watch_.want(!ended_, false); }), is_socket_(is_socket(fd_.get())) {}

std::size_t Output::read_once() {
    std::array<char, turn_limit> chunk; // NOLINT(cppcoreguidelines-pro-type-member-init)
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred))> control{};
    iovec into{chunk.data(), chunk.size()};
    msghdr message{nullptr, 0, &into, 1, control.data(), control.size(), 0};
    // The kernel never joins two writers' bytes in one message.
    const auto got = is_socket_ ? recvmsg(fd_.get(), &message, MSG_CMSG_CLOEXEC)
                                : read(fd_.get(), chunk.data(), chunk.size());
    ended_ = got == 0;
    if (got <= 0)
        return 0;
    ucred writer{};
    if (const cmsghdr* header = is_socket_ ? CMSG_FIRSTHDR(&message) : nullptr;
        header && header->cmsg_type == SCM_CREDENTIALS)
        std::memcpy(&writer, CMSG_DATA(header), sizeof writer);
    sink_(writer.pid, {chunk.data(), static_cast<std::size_t>(got)});
    return static_cast<std::size_t>(got);
}

void Output::on_readable() {
    std::size_t total = read_once();
    for (std::size_t got = total; is_socket_ && got > 0 && total < turn_limit; total += got)
        got = read_once();
    // A trickle is gathered in the pipe, in place of a wake-up for each write. A socket holds too few writes
    // for that.
    if (ended_ || (!is_socket_ && total < turn_limit / 4)) {
        watch_.want(false, false);
        resume_.start(0.04);
    }
}

os::Fd Output::open_reader() const {
    return os::Fd(is_socket_ ? fcntl(fd_.get(), F_DUPFD_CLOEXEC, 0)
                             : open(os::path_of(fd_).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

void Output::drain() {
    for (std::size_t total = 0, got = 1; got > 0 && total < 4 * turn_limit; total += got)
        got = read_once();
}

std::pair<os::Fd, os::Fd> make_output_pipe() {
    std::array<int, 2> ends{};
    os::check(pipe2(ends.data(), O_CLOEXEC), "create its output");
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    return {os::Fd(ends[0]), os::Fd(ends[1])};
}

std::pair<os::Fd, os::Fd> make_output_socket() {
    std::array<int, 2> ends{};
    os::check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "create its output");
    const int on = 1;
    setsockopt(ends[0], SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    return {os::Fd(ends[0]), os::Fd(ends[1])};
}

} // namespace drover::master
