#include "os/loop.hpp"

#include <algorithm>
#include <cmath>
#include <system_error>
#include <utility>

#include <uv.h>

#include "os/clock.hpp"

namespace drover::os {

/// libuv frees nothing until a later turn of the loop, so the callback outlives its owner.
struct Handle {
    uv_any_handle uv{};
    Callback callback;
};

namespace {

/// Keeps a timer's milliseconds within an integer.
constexpr Seconds longest_timer_delay = 1e9;

void check_uv(int result) {
    if (result < 0)
        throw std::system_error(-result, std::generic_category(), "set up the event loop");
}

template <class Init>
OwnedHandle open_handle(Callback callback, Init init) {
    auto handle = std::make_unique<Handle>();
    handle->callback = std::move(callback);
    check_uv(init(handle->uv));
    handle->uv.handle.data = handle.get();
    return OwnedHandle(handle.release());
}

template <class UvHandle, class... Details>
void run_callback(UvHandle* uv, Details... /*unused*/) {
    static_cast<Handle*>(uv->data)->callback();
}

} // namespace

void CloseHandle::operator()(Handle* handle) const {
    uv_close(&handle->uv.handle, [](uv_handle_t* uv) { delete static_cast<Handle*>(uv->data); });
}

Loop::Loop() : loop_(std::make_unique<uv_loop_t>()) {
    check_uv(uv_loop_init(get()));
}

Loop::~Loop() {
    // Closed handles are freed in a run of the loop. A pending stop() makes the first run return at once.
    for (int run = 0; run < 2; ++run)
        uv_run(get(), UV_RUN_NOWAIT);
    uv_loop_close(get());
}

void Loop::run() {
    uv_run(get(), UV_RUN_DEFAULT);
}

void Loop::stop() {
    uv_stop(get());
}

Timer::Timer(Loop& loop, Callback callback)
    : handle_(open_handle(std::move(callback),
                          [&](uv_any_handle& uv) { return uv_timer_init(loop.get(), &uv.timer); })) {}

void Timer::start(Seconds delay) {
    delay = std::clamp(delay, 0.0, longest_timer_delay);
    due_ = now() + delay;
    uv_timer_start(&handle_->uv.timer, run_callback, static_cast<std::uint64_t>(std::ceil(delay * 1000)), 0);
}

void Timer::within(Seconds delay) {
    if (!pending() || now() + delay < due_)
        start(delay);
}

void Timer::stop() {
    uv_timer_stop(&handle_->uv.timer);
}

bool Timer::pending() const {
    return uv_is_active(&handle_->uv.handle) != 0;
}

Watch::Watch(Loop& loop, int fd, Callback callback)
    : handle_(open_handle(std::move(callback),
                          [&](uv_any_handle& uv) { return uv_poll_init(loop.get(), &uv.poll, fd); })) {
    want(true, false);
}

void Watch::want(bool read, bool write) {
    const int events = (read ? UV_READABLE : 0) | (write ? UV_WRITABLE : 0);
    const bool changed = events != events_;
    events_ = events;
    // libuv stops a watch whose descriptor has failed, though there may be data to read before the error.
    if (changed || uv_is_active(&handle_->uv.handle) == 0)
        uv_poll_start(&handle_->uv.poll, events, run_callback);
}

SignalWatch::SignalWatch(Loop& loop, int signal, Callback callback)
    : handle_(open_handle(std::move(callback),
                          [&](uv_any_handle& uv) { return uv_signal_init(loop.get(), &uv.signal); })) {
    check_uv(uv_signal_start(&handle_->uv.signal, run_callback, signal));
}

} // namespace drover::os
