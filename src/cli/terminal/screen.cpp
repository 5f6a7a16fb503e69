#include "cli/terminal/screen.hpp"

#include <array>
#include <csignal>
#include <map>

#include <fmt/core.h>
#include <poll.h>
#include <sys/signalfd.h>

#include "cli/terminal/table.hpp"

namespace drover::cli {
namespace {

/// An arrow sends an escape and two more bytes at once. The Escape key sends it alone.
Key read_key() {
    static const std::map<std::string, Key> keys{
        {"q", Key::quit},      {"Q", Key::quit},   {"k", Key::up},        {"\x1b[A", Key::up},
        {"\x1bOA", Key::up},   {"j", Key::down},   {"\x1b[B", Key::down}, {"\x1bOB", Key::down},
        {"\n", Key::open},     {"\r", Key::open},  {"\x1b[C", Key::open}, {"\x1b", Key::back},
        {"\x1b[D", Key::back}, {"\x7f", Key::back}};
    std::string typed;
    pollfd input{STDIN_FILENO, POLLIN, 0};
    do {
        char byte = 0;
        const auto got = read(STDIN_FILENO, &byte, 1);
        if (got != 1)
            return Key::quit;
        typed += byte;
    } while (typed[0] == '\x1b' && typed.size() < 3 && poll(&input, 1, 0) > 0);
    return keys.contains(typed) ? keys.at(typed) : Key::none;
}

} // namespace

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

Key Screen::wait() {
    std::array<pollfd, 2> inputs{{{signals_.get(), POLLIN, 0}, {has_keys_ ? STDIN_FILENO : -1, POLLIN, 0}}};
    poll(inputs.data(), inputs.size(), 1000);
    if (inputs[0].revents != 0) {
        signalfd_siginfo signal{};
        const auto got = read(signals_.get(), &signal, sizeof signal);
        return got > 0 && signal.ssi_signo == SIGWINCH ? Key::none : Key::quit;
    }
    return inputs[1].revents == 0 ? Key::none : read_key();
}

} // namespace drover::cli
