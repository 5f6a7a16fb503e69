#pragma once

#include <string>
#include <vector>

#include <termios.h>

#include "os/fd.hpp"

namespace drover::cli {

enum class Key { none, up, down, open, back, quit };

/// The terminal's second screen, with keys read as they are typed. All is put back when this is destroyed.
class Screen {
public:
    Screen();
    ~Screen();
    Screen(const Screen&) = delete;
    Screen& operator=(const Screen&) = delete;

    static void draw(const std::vector<std::string>& lines);
    /// Waits for a second, a key or a resize.
    Key wait();

private:
    termios before_{};
    bool has_keys_;
    os::Fd signals_;
};

} // namespace drover::cli
