// Preloaded into a master, to bring about what a test cannot ask of the host. Each fault lasts while its file
// exists in the directory $FAULTS.

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include <dlfcn.h>
#include <fcntl.h>
#include <netdb.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

namespace {

bool is_on(const char* fault) {
    const char* directory = std::getenv("FAULTS");
    std::array<char, 256> path{};
    const int error = errno;
    const bool on = directory != nullptr &&
                    std::snprintf(path.data(), path.size(), "%s/%s", directory, fault) > 0 &&
                    access(path.data(), F_OK) == 0;
    errno = error;
    return on;
}

/// The Unix time at which the file `clock` has the clock stand, or 0.
time_t frozen_time() {
    const char* directory = std::getenv("FAULTS");
    std::array<char, 256> text{};
    if (directory == nullptr || std::snprintf(text.data(), text.size(), "%s/clock", directory) <= 0)
        return 0;
    const int error = errno;
    const int fd = open(text.data(), O_RDONLY | O_CLOEXEC);
    text = {};
    const bool has_read = fd >= 0 && read(fd, text.data(), text.size() - 1) > 0;
    if (fd >= 0)
        close(fd);
    errno = error;
    return has_read ? std::strtol(text.data(), nullptr, 10) : 0;
}

template <class Function>
Function* real(Function* /*unused*/, const char* name) {
    return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

} // namespace

extern "C" int getaddrinfo(const char* name, const char* service, const addrinfo* hints, addrinfo** found) {
    while (is_on("dns-hangs"))
        usleep(20'000);
    return real(getaddrinfo, "getaddrinfo")(name, service, hints, found);
}

extern "C" pid_t fork() noexcept {
    if (!is_on("fork-fails"))
        return real(fork, "fork")();
    errno = EAGAIN;
    return -1;
}

extern "C" int clock_gettime(clockid_t clock, timespec* now) noexcept {
    static auto* const original = real(clock_gettime, "clock_gettime");
    const int result = original(clock, now);
    if (clock != CLOCK_REALTIME)
        return result;
    if (const time_t frozen = frozen_time(); frozen != 0)
        *now = {frozen,
                1'000'000}; // Laravel 8 would take a minute's very first instant as one that it has run
    now->tv_sec += is_on("clock-ahead") ? 7200 : is_on("clock-behind") ? -7200 : 0;
    return result;
}

extern "C" int gettimeofday(timeval* now, void* /*zone*/) noexcept {
    timespec exact{};
    clock_gettime(CLOCK_REALTIME, &exact);
    *now = {exact.tv_sec, exact.tv_nsec / 1000};
    return 0;
}

extern "C" time_t time(time_t* into) noexcept {
    timespec exact{};
    clock_gettime(CLOCK_REALTIME, &exact);
    return into ? *into = exact.tv_sec : exact.tv_sec;
}

[[gnu::constructor]] static void start_thread() {
    pthread_t thread{};
    if (is_on("thread"))
        pthread_create(
            &thread, nullptr,
            [](void*) -> void* {
                pause();
                return nullptr;
            },
            nullptr);
}

extern "C" int prctl(int option, unsigned long a, unsigned long b, unsigned long c,
                     unsigned long d) noexcept {
    const int subreaper = 36;
    std::array<char, 256> binary{};
    if (option == subreaper && is_on("new-binary-fails") &&
        readlink("/proc/self/exe", binary.data(), binary.size() - 1) > 0 &&
        std::strstr(binary.data(), "drover-new") != nullptr) {
        errno = EPERM;
        return -1;
    }
    return static_cast<int>(syscall(SYS_prctl, option, a, b, c, d));
}
