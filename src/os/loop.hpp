#pragma once

// libuv's handles, owned. Each may be destroyed from inside its own callback.

#include <functional>
#include <memory>

#include "base/units.hpp"

struct uv_loop_s;

namespace drover::os {

using Callback = std::function<void()>;

class Loop {
public:
    Loop();
    ~Loop();
    Loop(const Loop&) = delete;
    Loop& operator=(const Loop&) = delete;

    void run();
    void stop();
    uv_loop_s* get() { return loop_.get(); }

private:
    std::unique_ptr<uv_loop_s> loop_;
};

struct Handle;
struct CloseHandle {
    void operator()(Handle* handle) const;
};
using OwnedHandle = std::unique_ptr<Handle, CloseHandle>;

class Timer {
public:
    Timer(Loop& loop, Callback callback);

    /// Fires once, `delay` from now, in place of any earlier setting.
    void start(Seconds delay);
    /// The same, unless it is set to fire sooner already.
    void within(Seconds delay);
    void stop();
    [[nodiscard]] bool pending() const;

private:
    OwnedHandle handle_;
    Seconds due_ = 0;
};

/// Calls back while a descriptor is ready or has failed. Destroy it before the descriptor is closed.
class Watch {
public:
    Watch(Loop& loop, int fd, Callback callback);
    void want(bool read, bool write);

private:
    OwnedHandle handle_;
    int events_ = 0;
};

class SignalWatch {
public:
    SignalWatch(Loop& loop, int signal, Callback callback);

private:
    OwnedHandle handle_;
};

} // namespace drover::os
