#pragma once

#include <cerrno>
#include <set>
#include <string>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <unistd.h>

namespace drover::os {

/// While this lives, no Fd on this thread closes these descriptors. A takeover that fails must leave its
/// inherited descriptors open for the old binary, and may be too near the descriptor limit to duplicate them.
class SparedDescriptors {
public:
    explicit SparedDescriptors(std::set<int> descriptors) : descriptors_(std::move(descriptors)) {
        current = &descriptors_;
    }
    ~SparedDescriptors() { current = nullptr; }
    SparedDescriptors(const SparedDescriptors&) = delete;
    SparedDescriptors& operator=(const SparedDescriptors&) = delete;

    static bool contains(int fd) { return current && current->contains(fd); }

private:
    static inline thread_local const std::set<int>* current = nullptr;
    std::set<int> descriptors_;
};

/// Owns one descriptor.
class Fd {
public:
    Fd() = default;
    explicit Fd(int fd) : fd_(fd) {}
    Fd(Fd&& other) noexcept : fd_(other.release()) {}
    Fd& operator=(Fd&& other) noexcept {
        std::swap(fd_, other.fd_);
        return *this;
    }
    Fd(const Fd&) = delete;
    Fd& operator=(const Fd&) = delete;
    ~Fd() {
        if (fd_ >= 0 && !SparedDescriptors::contains(fd_))
            close(fd_);
    }

    [[nodiscard]] int get() const { return fd_; }
    int release() { return std::exchange(fd_, -1); }
    explicit operator bool() const { return fd_ >= 0; }

private:
    int fd_ = -1;
};

/// Takes on a descriptor that an upgrade has kept open across exec. It may be -1.
inline Fd inherit(int fd) {
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    return Fd(fd);
}

/// Passes a system call's result through, or throws with `what` as the step that failed.
template <class Result>
Result check(Result result, const std::string& what) {
    if (result < 0)
        throw std::system_error(errno, std::generic_category(), what);
    return result;
}

} // namespace drover::os
