#include "telemetry/log/log.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include "base/text.hpp"
#include "os/clock.hpp"

namespace drover::telemetry {
namespace {

constexpr std::size_t kept_limit = 384 << 10;

bool is_journal(int fd) {
    const char* stream = std::getenv("JOURNAL_STREAM");
    struct stat info {};
    return stream != nullptr && fstat(fd, &info) == 0 &&
           stream == fmt::format("{}:{}", info.st_dev, info.st_ino);
}

std::size_t memory_used_by(const Event& event) {
    return sizeof(Log::Kept) + event.text.size();
}

} // namespace

Log::Settings Log::Settings::of(const config::Config& config) {
    Settings settings{config.log_format, {{"", config.log}}};
    for (const auto& app : config.apps)
        settings.files[app.name] = app.log;
    std::erase_if(settings.files, [](const auto& entry) { return entry.second.path.empty(); });
    return settings;
}

Log::Log(int fd, bool quiet)
    : standard_(descriptor_destination(fd)), journal_(is_journal(fd)), quiet_(quiet) {}

void Log::configure(const Settings& settings) {
    const bool same_format = settings.format == settings_.format;
    settings_ = settings;
    const LogStyle style{settings.format == config::LogFormat::json, journal_};
    const auto fallback = [style, writer = standard_writer_, to = standard_](std::string_view lines,
                                                                             const std::string& error) {
        if (!error.empty())
            writer->add(to,
                        format_event({.level = Level::error,
                                      .text = "cannot " + error + "; its lines go here meanwhile",
                                      .at = os::unix_time()},
                                     style),
                        true);
        writer->add(to, lines, false);
    };
    auto before = std::exchange(files_, {});
    for (const auto& [app, file] : settings.files) {
        const auto& existing = before[app];
        const bool is_unchanged = existing && same_format && existing->config() == file;
        files_[app] = is_unchanged ? existing : std::make_shared<RotatingFile>(file, fallback);
    }
    if (!files_.empty() && !file_writer_)
        file_writer_ = std::make_unique<LogWriter>();
    reopen();
}

void Log::write(Event event) {
    if (quiet_ && event.level != Level::warning)
        return;
    event.at = os::unix_time();
    auto lost = standard_writer_->take_dropped();
    if (file_writer_)
        lost += file_writer_->take_dropped();
    if (lost > 0)
        send({.level = Level::warning,
              .text = count_of(lost, "line") + " of this log had to be dropped",
              .at = event.at});
    send(event);
    keep(std::move(event));
}

void Log::send(const Event& event) {
    const bool json = settings_.format == config::LogFormat::json;
    const bool urgent = event.level != Level::output;
    const auto file = files_.find(files_.contains(event.origin.app) ? event.origin.app : "");
    if (file != files_.end())
        file_writer_->add(file->second, format_event(event, {json, false}), urgent);
    if (file == files_.end() || event.level >= Level::warning)
        standard_writer_->add(standard_, format_event(event, {json, journal_}), urgent);
}

void Log::keep(Event event) {
    const auto now = static_cast<std::int64_t>(os::now() * 1e6);
    kept_size_ += memory_used_by(event);
    const auto stamp = kept_.empty() ? now : std::max(now, kept_.back().stamp + 1);
    kept_.push_back({stamp, std::move(event)});
    while (kept_size_ > kept_limit && kept_.size() > 1) {
        kept_size_ -= memory_used_by(kept_.front().event);
        last_evicted_ = kept_.front().stamp;
        kept_.pop_front();
    }
}

void Log::reopen() {
    for (auto& [app, file] : files_)
        file->reopen();
}

void Log::flush(Seconds timeout) {
    if (file_writer_)
        file_writer_->flush(timeout);
    standard_writer_->flush(timeout);
}

std::vector<std::string> Log::unwritable() const {
    std::vector<std::string> paths;
    for (const auto& [app, file] : files_) {
        if (file->is_failing())
            paths.push_back(file->config().path);
    }
    return paths;
}

std::int64_t Log::dropped() const {
    return standard_writer_->dropped() + (file_writer_ ? file_writer_->dropped() : 0);
}

} // namespace drover::telemetry
