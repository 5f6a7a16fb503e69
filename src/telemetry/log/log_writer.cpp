#include "telemetry/log/log_writer.hpp"

#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include <poll.h>
#include <unistd.h>

#include "os/processes/signals.hpp"

namespace drover::telemetry {
namespace {

constexpr std::size_t output_limit = 3 << 20;
constexpr std::size_t event_limit = 4 << 20;
constexpr std::size_t batch_size = 32 << 10;
constexpr std::chrono::milliseconds batch_delay{25};

class Descriptor final : public Destination {
public:
    explicit Descriptor(int fd) : fd_(fd) {}

    std::int64_t write(std::string_view lines) override {
        while (!lines.empty()) {
            const auto written = ::write(fd_, lines.data(), lines.size());
            if (written >= 0) {
                lines.remove_prefix(static_cast<std::size_t>(written));
            } else if (errno == EAGAIN) {
                pollfd writable{fd_, POLLOUT, 0};
                poll(&writable, 1, -1);
            } else if (errno != EINTR) {
                break;
            }
        }
        return std::ranges::count(lines, '\n');
    }

private:
    int fd_;
};

} // namespace

std::shared_ptr<Destination> descriptor_destination(int fd) {
    return std::make_shared<Descriptor>(fd);
}

/// Shared with the thread, which is never joined: it may be stuck in a write.
struct LogWriter::Buffer {
    std::mutex mutex;
    std::condition_variable changed;
    std::map<std::shared_ptr<Destination>, std::string> lines;
    std::size_t waiting = 0;
    std::size_t being_written = 0;
    std::int64_t dropped = 0;
    std::int64_t dropped_reported = 0;
    bool failing = false;
    bool batching = false;
    bool closed = false;

    void drain() {
        std::unique_lock lock(mutex);
        while (true) {
            changed.wait(lock, [&] { return closed || waiting > 0; });
            if (closed)
                return;
            auto batch = std::exchange(lines, {});
            being_written = std::exchange(waiting, 0);
            lock.unlock();
            std::int64_t lost = 0;
            for (const auto& [destination, text] : batch)
                lost += destination->write(text);
            batch.clear();
            lock.lock();
            being_written = 0;
            dropped += lost;
            failing = lost > 0;
            changed.notify_all();
            // Lines that follow closely go out together, in place of a thread switch for each.
            batching = true;
            changed.wait_for(lock, batch_delay, [&] { return closed || waiting >= batch_size; });
            batching = false;
        }
    }
};

LogWriter::LogWriter() : buffer_(std::make_shared<Buffer>()) {
    const os::BlockedSignals blocked;
    std::thread([buffer = buffer_] { buffer->drain(); }).detach();
}

LogWriter::~LogWriter() {
    flush(1);
    const std::lock_guard lock(buffer_->mutex);
    buffer_->closed = true;
    buffer_->changed.notify_all();
}

void LogWriter::add(const std::shared_ptr<Destination>& to, std::string_view lines, bool urgent) {
    const std::lock_guard lock(buffer_->mutex);
    Buffer& buffer = *buffer_;
    if (buffer.waiting + buffer.being_written + lines.size() > (urgent ? event_limit : output_limit)) {
        buffer.dropped += std::ranges::count(lines, '\n');
        return;
    }
    buffer.lines[to] += lines;
    buffer.waiting += lines.size();
    if (!buffer.batching || buffer.waiting >= batch_size)
        buffer.changed.notify_all();
}

void LogWriter::flush(Seconds timeout) {
    std::unique_lock lock(buffer_->mutex);
    buffer_->changed.wait_for(lock, std::chrono::duration<Seconds>(timeout),
                              [&] { return buffer_->waiting + buffer_->being_written == 0; });
}

std::int64_t LogWriter::dropped() const {
    const std::lock_guard lock(buffer_->mutex);
    return buffer_->dropped;
}

std::int64_t LogWriter::take_dropped() {
    const std::lock_guard lock(buffer_->mutex);
    Buffer& buffer = *buffer_;
    const bool has_recovered = buffer.waiting + buffer.being_written < batch_size && !buffer.failing;
    if (!has_recovered)
        return 0;
    const auto unreported = buffer.dropped - buffer.dropped_reported;
    buffer.dropped_reported = buffer.dropped;
    return unreported;
}

} // namespace drover::telemetry
