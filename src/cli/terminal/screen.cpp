#include "cli/terminal/screen.hpp"

#include <array>
#include <csignal>

#include <fmt/core.h>
#include <poll.h>
#include <sys/signalfd.h>

#include "cli/terminal/table.hpp"

namespace drover::cli {

Screen::Screen() : has_keys_(tcgetattr(STDIN_FILENO, &before_) == 0) {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH})
        sigaddset(&signals, number);
    sigprocmask(SIG_BLOCK, &signals, nullptr);
    signals_ = os::Fd(os::check(signalfd(-1, &signals, SFD_CLOEXEC), "wait for signals"));
    termios raw = before_;
    raw.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
    tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    std::fputs("\x1b[?1049h\x1b[?25l", stdout);
}

Screen::~Screen() {
    std::fputs("\x1b[?25h\x1b[?1049l", stdout);
    std::fflush(stdout);
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &before_);
}

void Screen::draw(const std::vector<std::string>& lines) {
    std::string frame = "\x1b[H";
    for (const auto& line : lines)
        frame += (&line == lines.data() ? "\x1b[2K" : "\r\n\x1b[2K") + line;
    // Erasing from the end of a full line would take its last character.
    fmt::print("{}{}", frame, lines.size() < window_size().second ? "\r\n\x1b[J" : "");
    std::fflush(stdout);
}

bool Screen::wait() {
    std::array<pollfd, 2> inputs{{{signals_.get(), POLLIN, 0}, {has_keys_ ? STDIN_FILENO : -1, POLLIN, 0}}};
    poll(inputs.data(), inputs.size(), 1000);
    if (inputs[0].revents != 0) {
        signalfd_siginfo signal{};
        const auto got = read(signals_.get(), &signal, sizeof signal);
        return got > 0 && signal.ssi_signo == SIGWINCH;
    }
    if (inputs[1].revents == 0)
        return true;
    char key = 0;
    const auto got = read(STDIN_FILENO, &key, 1);
    return got == 1 && key != 'q' && key != 'Q';
}

} // namespace drover::cli
