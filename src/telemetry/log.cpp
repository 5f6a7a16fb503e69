#include "telemetry/log.hpp"

#include <algorithm>
#include <array>
#include <condition_variable>
#include <cstdlib>
#include <ctime>
#include <mutex>
#include <thread>
#include <utility>

#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.hpp"
#include "os/signals.hpp"

namespace drover::telemetry {
namespace {

constexpr std::size_t output_limit = 3 << 20;
constexpr std::size_t event_limit = 4 << 20;
constexpr std::size_t batch_size = 32 << 10;

bool is_journal(int fd) {
    const char* stream = std::getenv("JOURNAL_STREAM");
    struct stat info {};
    return stream != nullptr && fstat(fd, &info) == 0 &&
           stream == fmt::format("{}:{}", info.st_dev, info.st_ino);
}

std::string timestamp() {
    timespec now{};
    clock_gettime(CLOCK_REALTIME, &now);
    std::tm parts{};
    gmtime_r(&now.tv_sec, &parts);
    return fmt::format("{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", parts.tm_year + 1900, parts.tm_mon + 1,
                       parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec, now.tv_nsec / 1'000'000);
}

/// Returns how many lines could not be written.
std::int64_t write_lines(int fd, std::string_view lines) {
    while (!lines.empty()) {
        const auto written = ::write(fd, lines.data(), lines.size());
        if (pollfd writable{fd, POLLOUT, 0}; written < 0 && errno == EAGAIN)
            poll(&writable, 1, -1);
        else if (written < 0 && errno != EINTR)
            break;
        lines.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(written, 0)));
    }
    return std::ranges::count(lines, '\n');
}

} // namespace

/// Shared with the thread, which is never joined: it may be stuck in a write.
struct Log::Buffer {
    std::mutex mutex;
    std::condition_variable changed;
    std::string lines;
    std::size_t being_written = 0;
    std::int64_t dropped = 0;
    bool failing = false;
    bool gathering = false;
    bool closed = false;

    void drain_to(int fd) {
        std::unique_lock lock(mutex);
        while (true) {
            changed.wait(lock, [&] { return closed || !lines.empty(); });
            if (closed)
                return;
            const auto batch = std::exchange(lines, {});
            being_written = batch.size();
            lock.unlock();
            const auto lost = write_lines(fd, batch);
            lock.lock();
            being_written = 0;
            dropped += lost;
            failing = lost > 0;
            changed.notify_all();
            // Lines that follow closely go out together, in place of a thread switch for each.
            gathering = true;
            changed.wait_for(lock, std::chrono::milliseconds(25),
                             [&] { return closed || lines.size() >= batch_size; });
            gathering = false;
        }
    }
};

Log::Log(int fd, bool quiet) : buffer_(std::make_shared<Buffer>()), journal_(is_journal(fd)), quiet_(quiet) {
    const os::BlockedSignals blocked;
    std::thread([buffer = buffer_, fd] { buffer->drain_to(fd); }).detach();
}

Log::~Log() {
    flush(1);
    const std::lock_guard lock(buffer_->mutex);
    buffer_->closed = true;
    buffer_->changed.notify_all();
}

std::string Log::format(const Event& event) const {
    static constexpr std::array names{"output", "info", "warning", "error"};
    static constexpr std::array priorities{6, 5, 4, 3};
    const auto level = static_cast<std::size_t>(event.level);
    auto label = journal_ ? fmt::format("<{}>", priorities.at(level))
                          : fmt::format("{} {:7} ", timestamp(), names.at(level));
    label += printable(event.app.empty()    ? "drover"
                       : event.pool.empty() ? event.app
                                            : event.app + "/" + event.pool);
    if (event.pid != 0)
        label += fmt::format("[{}]", event.pid);
    // Every line gets the label, so no text can pass for an event of its own.
    std::string lines;
    for (const auto& line : split(event.text, '\n'))
        lines += label + (event.level == Level::output ? "| " : ": ") + printable(line) + '\n';
    return lines;
}

void Log::write(const Event& event) {
    if (quiet_ && event.level != Level::warning)
        return;
    const auto lines = format(event);
    const std::lock_guard lock(buffer_->mutex);
    Buffer& buffer = *buffer_;
    const auto held = buffer.lines.size() + buffer.being_written;
    if (held + lines.size() > (event.level == Level::output ? output_limit : event_limit)) {
        ++buffer.dropped;
        return;
    }
    if (buffer.dropped > dropped_reported_ && held < batch_size && !buffer.failing) {
        const auto count = buffer.dropped - std::exchange(dropped_reported_, buffer.dropped);
        buffer.lines +=
            format({Level::warning, "", "", 0, count_of(count, "line") + " of this log had to be dropped"});
    }
    buffer.lines += lines;
    if (!buffer.gathering || buffer.lines.size() >= batch_size)
        buffer.changed.notify_all();
}

void Log::flush(Seconds patience) {
    std::unique_lock lock(buffer_->mutex);
    buffer_->changed.wait_for(lock, std::chrono::duration<Seconds>(patience),
                              [&] { return buffer_->lines.empty() && buffer_->being_written == 0; });
}

std::int64_t Log::dropped() const {
    const std::lock_guard lock(buffer_->mutex);
    return buffer_->dropped;
}

} // namespace drover::telemetry
