#include "jobs/history/format.hpp"

#include <fmt/core.h>

namespace drover::jobs {
namespace {

constexpr int history_format = 1;
/// The end of an id is enough to find it, and the row has all of it.
constexpr std::size_t id_term_length = 12;

/// An app's attempts are kept in parts of limited size, and every key starts with the part. So the pages that
/// a write touches stay few however large the file is, and an old part is deleted as one range. A search
/// looks in each part.
///
/// `terms` is the index: a row for the id, the class, the queue and each tag of an attempt.
///
/// A slot of the figures is numbered by the monotonic clock. `clock` has that clock's distance from Unix
/// time, by which the numbers are moved after a reboot.
constexpr const char* history_tables = R"(
create table parts (part integer primary key autoincrement, app text not null, first integer not null,
  last integer not null, attempts integer not null, bytes integer not null);
create index parts_by_app on parts (app, part);
create table attempts (part integer, ended integer, id text, class text, queue text, tags text, error text,
  pool text, attempt integer, outcome text, run_us integer, wait_us integer, host text, release text, pid integer,
  memory integer, primary key (part, ended)) without rowid;
create table terms (part integer, term text, ended integer, primary key (part, term, ended)) without rowid;
create table figures (span integer, number integer, series text, slot text not null,
  primary key (span, number, series)) without rowid;
create table timeline (at real primary key, event text not null);
create table clock (id integer primary key, offset real not null);
)";

} // namespace

std::string term_for(TermKind kind, std::string_view value) {
    if (kind == TermKind::id && value.size() > id_term_length)
        value.remove_prefix(value.size() - id_term_length);
    return static_cast<char>(kind) + std::string(value);
}

bool has_tables(Database& file) {
    const auto format = file.number("pragma user_version");
    if (format != 0 && format != history_format)
        throw SqliteError(fmt::format("it has format {}, which only a later version of Drover knows", format),
                          false);
    return format != 0;
}

void create_tables(Database& file) {
    file.execute(fmt::format("{} pragma user_version = {}", history_tables, history_format));
}

} // namespace drover::jobs
