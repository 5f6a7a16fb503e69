#include "jobs/history/file.hpp"

#include <cmath>

#include <fmt/core.h>

#include "base/text.hpp"
#include "os/fd.hpp"
#include "os/paths/state_files.hpp"
#include "telemetry/statistics/statistics.hpp"

namespace drover::jobs {
namespace {

constexpr std::int64_t attempts_in_part = 50'000;
/// A part is deleted whole, so it covers only this share of `keep`, and of `max_size`.
constexpr double time_share_of_part = 0.01;
constexpr Bytes parts_in_max_size = 20;
/// The write-ahead log gets one in this many bytes of `max_size`, and no less than the least room.
constexpr Bytes log_share_divisor = 7;
constexpr Bytes least_room_for_log = 450 << 10;
constexpr Bytes page_size = 4096;
constexpr Bytes longest_log = 4 * megabyte;
/// What an attempt takes beside its texts, with its terms.
constexpr Bytes attempt_overhead = 140;
/// The two clocks are not read at the same moment.
constexpr Seconds clock_tolerance = 2;

std::int64_t key_at(Seconds time) {
    return std::llround(time * keys_in_second);
}

Bytes estimated_size(const Attempt& attempt) {
    const auto indexed = attempt.job_class.size() + attempt.queue.size() + attempt.tags.size();
    const auto other =
        attempt.id.size() + attempt.error.size() + attempt.host.size() + attempt.release.size();
    return attempt_overhead + static_cast<Bytes>(3 * indexed + other);
}

} // namespace

CommitResult HistoryFile::write(const Batch& batch, const Commit& commit, Batch& loaded) {
    CommitResult result;
    try {
        try {
            result.is_new_file = write_once(batch, commit, loaded);
        } catch (const SqliteError& error) {
            if (!error.is_damage)
                throw;
            put_aside();
            result.damage = error.what();
            result.is_new_file = write_once(batch, commit, loaded);
        }
    } catch (const SqliteError& error) {
        result.problem = fmt::format("cannot write {}: {}", path_, error.what());
    } catch (const std::system_error& error) {
        result.problem = std::string("cannot ") + error.what();
    }
    if (!result.problem.empty()) {
        // That rolls the transaction back.
        file_.reset();
        loaded = {};
    }
    return result;
}

void HistoryFile::open() {
    file_.reset();
    os::prepare_state_file(path_);
    file_.emplace(path_, Database::Mode::create);
    // A later version's file is left as it is.
    if (!has_tables(*file_))
        file_->execute(fmt::format("pragma page_size = {}; pragma auto_vacuum = incremental", page_size));
    file_->execute("pragma journal_mode = wal; pragma synchronous = normal; pragma secure_delete = off;"
                   "pragma cache_size = -8000");
}

void HistoryFile::put_aside() {
    file_.reset();
    os::check(rename(path_.c_str(), (path_ + ".damaged").c_str()), "put the damaged " + path_ + " aside");
    for (const char* suffix : {"-wal", "-shm"})
        unlink((path_ + suffix).c_str());
}

bool HistoryFile::write_once(const Batch& batch, const Commit& commit, Batch& loaded) {
    if (!file_ || file_->has_moved())
        open();
    const Bytes log_size = std::min(longest_log, commit.settings.max_size / parts_in_max_size);
    file_->execute(
        fmt::format("pragma wal_autocheckpoint = {}; pragma journal_size_limit = {}; begin immediate",
                    log_size / page_size, log_size));
    const bool is_new = !has_tables(*file_);
    if (is_new)
        create_tables(*file_);
    loaded = {};
    if (commit.loads)
        load_figures(commit, loaded);
    write_figures(batch, commit);
    add_attempts(batch.attempts, commit);
    prune(commit);
    file_->execute("commit");
    return is_new;
}

void HistoryFile::add_attempts(const std::vector<Attempt>& attempts, const Commit& commit) {
    const std::int64_t longest_part = key_at(commit.settings.keep * time_share_of_part);
    std::map<std::string, Part> parts;
    for (const Attempt& attempt : attempts) {
        if (!parts.contains(attempt.app))
            parts[attempt.app] = newest_part(attempt.app);
        Part& part = parts[attempt.app];
        const std::int64_t key = key_at(attempt.time);
        const bool is_full =
            part.attempts >= attempts_in_part || part.bytes >= commit.settings.max_size / parts_in_max_size;
        if (part.number == 0 || is_full || std::abs(key - part.first) > longest_part) {
            save_part(part);
            part = begin_part(attempt.app, key);
        }
        add_attempt(attempt, part);
    }
    for (const auto& [app, part] : parts)
        save_part(part);
}

void HistoryFile::add_attempt(const Attempt& attempt, Part& part) {
    const auto insert = [&](std::int64_t key) {
        return file_->change(
            "insert or ignore into attempts values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            part.number, key, attempt.id, attempt.job_class, attempt.queue, attempt.tags, attempt.error,
            attempt.pool, attempt.attempt, attempt.outcome, key_at(attempt.run),
            attempt.wait < 0 ? -1 : key_at(attempt.wait), attempt.host, attempt.release, attempt.pid,
            attempt.memory);
    };
    // Two attempts can end in the same microsecond.
    std::int64_t key = key_at(attempt.time);
    while (insert(key) == 0)
        ++key;
    const auto add_term = [&](TermKind kind, std::string_view value) {
        file_->change("insert or ignore into terms values (?, ?, ?)", part.number, term_for(kind, value),
                      key);
    };
    add_term(TermKind::id, attempt.id);
    add_term(TermKind::job_class, attempt.job_class);
    add_term(TermKind::queue, attempt.queue);
    for (const auto& tag : split(attempt.tags, '\n')) {
        if (!tag.empty())
            add_term(TermKind::tag, tag);
    }
    part.first = std::min(part.first, key);
    part.last = std::max(part.last, key);
    ++part.attempts;
    part.bytes += estimated_size(attempt);
}

HistoryFile::Part HistoryFile::newest_part(const std::string& app) {
    Rows row = file_->query(
        "select part, first, last, attempts, bytes from parts where app = ? order by part desc limit 1", app);
    if (!row.next())
        return {};
    return {row.integer(0), row.integer(1), row.integer(2), row.integer(3), row.integer(4)};
}

HistoryFile::Part HistoryFile::begin_part(const std::string& app, std::int64_t key) {
    file_->change("insert into parts values (null, ?, ?, ?, 0, 0)", app, key, key);
    return {file_->number("select last_insert_rowid()"), key, key};
}

void HistoryFile::save_part(const Part& part) {
    file_->change("update parts set first = ?, last = ?, attempts = ?, bytes = ? where part = ?", part.first,
                  part.last, part.attempts, part.bytes, part.number);
}

void HistoryFile::load_figures(const Commit& commit, Batch& into) {
    Seconds shift = 0;
    if (Rows clock = file_->query("select offset from clock"); clock.next())
        shift = clock.real(0) - (commit.unix_time - commit.now);
    if (std::abs(shift) <= clock_tolerance)
        shift = 0;
    for (Rows row = file_->query("select span, number, series, slot from figures"); row.next();) {
        const auto index = static_cast<std::size_t>(row.integer(0));
        if (index >= telemetry::windows.size())
            continue;
        const telemetry::Window& window = telemetry::windows.at(index);
        const std::int64_t present = window.slot_at(commit.now);
        const std::int64_t number = row.integer(1) + std::llround(shift / window.step);
        // Rounding may carry the last slot one past the present.
        if (number > present - window.slots && number <= present + 1)
            into.slots.push_back({row.integer(0), std::min(number, present), std::string(row.text(2)),
                                  std::string(row.text(3))});
    }
    if (shift != 0) {
        file_->execute("delete from figures");
        write_figures({.slots = into.slots}, commit);
    }
    for (Rows row = file_->query("select at, event from timeline order by at"); row.next();)
        into.events.push_back({row.real(0), std::string(row.text(1))});
}

void HistoryFile::write_figures(const Batch& batch, const Commit& commit) {
    for (const StoredSlot& slot : batch.slots)
        file_->change("replace into figures values (?, ?, ?, ?)", slot.window, slot.number, slot.series,
                      slot.slot);
    for (std::size_t i = 0; i < telemetry::windows.size(); ++i) {
        const telemetry::Window& window = telemetry::windows.at(i);
        file_->change("delete from figures where span = ? and number <= ?", static_cast<int>(i),
                      window.slot_at(commit.now) - window.slots);
    }
    for (const Seconds at : batch.removed_events)
        file_->change("delete from timeline where at = ?", at);
    for (const StoredEvent& event : batch.events)
        file_->change("replace into timeline values (?, ?)", event.at, event.event);
    file_->change("delete from timeline where at < ?", commit.unix_time - telemetry::day);
    file_->change("replace into clock values (1, ?)", commit.unix_time - commit.now);
}

void HistoryFile::prune(const Commit& commit) {
    const std::int64_t expired = key_at(commit.unix_time - commit.settings.keep);
    const Bytes room_for_log = std::max(least_room_for_log, commit.settings.max_size / log_share_divisor);
    const std::int64_t most_pages = (commit.settings.max_size - room_for_log) / page_size;
    const auto pages = [&] { return file_->number("pragma page_count"); };
    const auto is_too_large = [&] { return pages() - file_->number("pragma freelist_count") > most_pages; };
    while (const auto part = file_->number("select part from parts where last < ? limit 1", expired))
        drop_part(part);
    while (is_too_large()) {
        const auto oldest = file_->number("select part from parts order by last limit 1");
        if (oldest == 0)
            break;
        drop_part(oldest);
    }
    if (pages() > most_pages)
        file_->execute(fmt::format("pragma incremental_vacuum({})", pages() - most_pages));
}

void HistoryFile::drop_part(std::int64_t part) {
    file_->change("delete from attempts where part = ?", part);
    file_->change("delete from terms where part = ?", part);
    file_->change("delete from parts where part = ?", part);
}

} // namespace drover::jobs
