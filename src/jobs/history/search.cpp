#include "jobs/history/search.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include <unistd.h>

#include "base/text.hpp"
#include "jobs/counts.hpp"
#include "telemetry/log/log_format.hpp"

namespace drover::jobs {
namespace {

/// After this many rows of a term that does not match, it is quicker to seek past it.
constexpr int rows_before_seek = 8;
/// No text has a byte below the first or above the second.
constexpr char lowest_byte = '\x01';
constexpr char highest_byte = '\xff';

struct KeyRange {
    std::int64_t first = 0;
    std::int64_t last = INT64_MAX;
};

KeyRange keys_for(const Query& query, Seconds oldest) {
    KeyRange keys{std::llround(std::max(oldest, query.since.value_or(0)) * keys_in_second)};
    if (query.until)
        keys.last = std::llround((*query.until + 1) * keys_in_second) - 1;
    if (query.before)
        keys.last = std::min(keys.last, std::max<std::int64_t>(*query.before, 0) - 1);
    return keys;
}

/// The pattern of terms that is likely to find the fewest attempts. Empty if the query has none.
std::string best_term(const Query& query) {
    if (!query.id.empty())
        return term_for(TermKind::id, query.id);
    const std::array<std::pair<TermKind, std::string>, 3> filters{
        {{TermKind::tag, query.tag}, {TermKind::job_class, query.job_class}, {TermKind::queue, query.queue}}};
    for (const bool wants_pattern : {false, true}) {
        for (const auto& [kind, value] : filters) {
            if (!value.empty() && (value.find('*') != std::string::npos) == wants_pattern)
                return term_for(kind, value);
        }
    }
    return "";
}

Json attempt_in(const Rows& row, const JobFacts& job) {
    const auto seconds = [&](int column) {
        return static_cast<Seconds>(row.integer(column)) / keys_in_second;
    };
    return {{"id", job.id},
            {"class", job.job_class},
            {"queue", job.queue},
            {"state", "ended"},
            {"tags", tag_list(job.tags)},
            {"error", text_or_null(job.error)},
            {"pool", row.text(7)},
            {"attempt", row.integer(8)},
            {"outcome", row.text(9)},
            {"started_at", telemetry::format_time(job.time - seconds(10))},
            {"ended_at", telemetry::format_time(job.time)},
            {"run_seconds", seconds(10)},
            {"wait_seconds", seconds(11) < 0 ? Json() : Json(seconds(11))},
            {"host", row.text(12)},
            {"release", row.text(13)},
            {"pid", row.integer(14)},
            {"memory_bytes", row.integer(15)},
            {"cursor", row.integer(1)}};
}

/// Goes through one app's attempts that a query picks. No read spans two parts, so that a long search does
/// not keep the writer from emptying its log.
class Search {
public:
    /// Returns whether it wants more of this part.
    using Visit = std::function<bool(const Rows& row, const JobFacts& job)>;
    struct Part {
        std::int64_t number = 0;
        std::int64_t last = 0;
    };

    Search(Database& file, const Query& query, Seconds oldest)
        : file_(file), query_(query), keys_(keys_for(query, oldest)), term_(best_term(query)) {}

    /// The one with the newest attempt comes first. Their times may overlap.
    std::vector<Part> parts_of(const std::string& app) {
        std::vector<Part> parts;
        Rows row = file_.query(
            "select part, last from parts where app = ? and last >= ? and first <= ? order by last desc", app,
            keys_.first, keys_.last);
        while (row.next())
            parts.push_back({row.integer(0), row.integer(1)});
        return parts;
    }

    /// Newest first.
    void each_attempt(std::int64_t part, const Visit& visit) {
        if (term_.empty()) {
            each_in_range(part, keys_, visit);
            return;
        }
        for (const std::int64_t key : keys_with_term(part)) {
            const bool wants_more = each_in_range(part, {key, key}, visit);
            if (!wants_more)
                return;
        }
    }

private:
    bool each_in_range(std::int64_t part, KeyRange keys, const Visit& visit) {
        Rows row =
            file_.query("select * from attempts where part = ? and ended between ? and ? order by ended desc",
                        part, keys.first, keys.last);
        while (row.next()) {
            job_.time = static_cast<Seconds>(row.integer(1)) / keys_in_second;
            job_.id = row.text(2);
            job_.job_class = row.text(3);
            job_.queue = row.text(4);
            job_.tags = row.text(5);
            job_.error = row.text(6);
            if (query_.picks(job_) && !visit(row, job_))
                return false;
        }
        return true;
    }

    std::vector<std::int64_t> keys_with_term(std::int64_t part) {
        const auto prefix = term_.substr(0, term_.find('*'));
        const auto end = prefix + (prefix == term_ ? lowest_byte : highest_byte);
        std::vector<std::int64_t> keys;
        for (std::string from = prefix; !from.empty();)
            from = add_keys(part, from, end, keys);
        std::ranges::sort(keys, std::greater());
        keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
        return keys;
    }

    /// Returns the term to go on from, or nothing at the end.
    std::string add_keys(std::int64_t part, const std::string& from, const std::string& end,
                         std::vector<std::int64_t>& keys) {
        std::string term;
        bool is_match = false;
        int rows_of_term = 0;
        Rows row = file_.query("select term, ended from terms where part = ? and term >= ? and term < ?",
                               part, from, end);
        while (row.next()) {
            if (row.text(0) != term) {
                term = row.text(0);
                is_match = matches(term_, term);
                rows_of_term = 0;
            }
            ++rows_of_term;
            if (!is_match && rows_of_term > rows_before_seek)
                return term + lowest_byte;
            if (const auto key = row.integer(1); is_match && key >= keys_.first && key <= keys_.last)
                keys.push_back(key);
        }
        return "";
    }

    Database& file_;
    const Query& query_;
    KeyRange keys_;
    std::string term_;
    JobFacts job_; ///< Kept, so that its texts are not allocated for each row.
};

Json count_attempts(Search& search, const std::string& app, const Query& query) {
    Counts counts(query.count_by);
    for (const auto& part : search.parts_of(app))
        search.each_attempt(part.number, [&](const Rows& /*row*/, const JobFacts& job) {
            counts.add(job);
            return true;
        });
    return counts.to_json();
}

Json list_attempts(Search& search, const std::string& app, const Query& query) {
    // One more than the limit shows whether there is a next page.
    const std::size_t wanted = query.limit + 1;
    std::multimap<std::int64_t, Json> newest;
    const auto has_room_for = [&](std::int64_t key) {
        return newest.size() < wanted || key > newest.begin()->first;
    };
    const auto add = [&](const Rows& row, const JobFacts& job) {
        if (!has_room_for(row.integer(1)))
            return false;
        newest.emplace(row.integer(1), attempt_in(row, job));
        if (newest.size() > wanted)
            newest.erase(newest.begin());
        return true;
    };
    for (const auto& part : search.parts_of(app)) {
        if (has_room_for(part.last))
            search.each_attempt(part.number, add);
    }
    Json jobs = Json::array();
    for (auto entry = newest.rbegin(); entry != newest.rend() && jobs.size() < query.limit; ++entry)
        jobs.push_back(std::move(entry->second));
    return {{"jobs", jobs}, {"more", newest.size() > query.limit}};
}

/// A search for the whole UUID of a known job means that job, and can use the index.
Query narrowed_to_id(Database& file, const std::string& app, Query query) {
    constexpr std::size_t uuid_length = 36;
    if (query.search.size() != uuid_length || !query.id.empty())
        return query;
    const Query by_id{.id = query.search, .limit = 1};
    Search search(file, by_id, 0);
    if (!list_attempts(search, app, by_id)["jobs"].empty())
        query.id = query.search;
    return query;
}

} // namespace

Json search_history(const std::string& path, const std::string& app, const Query& query, Seconds oldest) {
    const bool is_missing = access(path.c_str(), F_OK) != 0 && errno == ENOENT;
    Database file(is_missing ? ":memory:" : path, Database::Mode::must_exist);
    if (!has_tables(file))
        return query.count_by.empty() ? Json{{"jobs", Json::array()}, {"more", false}} : Counts("").to_json();
    const Query narrowed = narrowed_to_id(file, app, query);
    Search search(file, narrowed, oldest);
    return query.count_by.empty() ? list_attempts(search, app, query) : count_attempts(search, app, query);
}

} // namespace drover::jobs
