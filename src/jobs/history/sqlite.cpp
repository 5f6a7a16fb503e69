#include "jobs/history/sqlite.hpp"

#include <cstring>

#include <sqlite3.h>

namespace drover::jobs {
namespace {

constexpr int lock_patience_ms = 3000;

[[noreturn]] void throw_last_error(sqlite3* connection) {
    const int code = sqlite3_errcode(connection);
    std::string why = sqlite3_errmsg(connection);
    if (const int cause = sqlite3_system_errno(connection);
        cause != 0 && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN))
        why += std::string(": ") + std::strerror(cause);
    throw SqliteError(why, code == SQLITE_CORRUPT || code == SQLITE_NOTADB);
}

} // namespace

void Rows::Reset::operator()(sqlite3_stmt* statement) const {
    sqlite3_reset(statement);
}

bool Rows::next() {
    const int result = sqlite3_step(statement_.get());
    if (result != SQLITE_ROW && result != SQLITE_DONE)
        throw_last_error(sqlite3_db_handle(statement_.get()));
    return result == SQLITE_ROW;
}

std::int64_t Rows::integer(int column) const {
    return sqlite3_column_int64(statement_.get(), column);
}

double Rows::real(int column) const {
    return sqlite3_column_double(statement_.get(), column);
}

std::string_view Rows::text(int column) const {
    const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
    return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

void Rows::bind(std::int64_t value) {
    ++bound_;
    sqlite3_bind_int64(statement_.get(), bound_, value);
}

void Rows::bind(double value) {
    ++bound_;
    sqlite3_bind_double(statement_.get(), bound_, value);
}

void Rows::bind(std::string_view value) {
    ++bound_;
    // A null pointer would stand for NULL.
    sqlite3_bind_text(statement_.get(), bound_, value.empty() ? "" : value.data(),
                      static_cast<int>(value.size()),
                      SQLITE_TRANSIENT); // NOLINT(performance-no-int-to-ptr): the library's constant
}

void Database::Close::operator()(sqlite3* connection) const {
    sqlite3_close_v2(connection);
}

void Database::Close::operator()(sqlite3_stmt* statement) const {
    sqlite3_finalize(statement);
}

Database::Database(const std::string& path, Mode mode) {
    sqlite3* opened = nullptr;
    const int flags =
        SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (mode == Mode::create ? SQLITE_OPEN_CREATE : 0);
    const int result = sqlite3_open_v2(path.c_str(), &opened, flags, nullptr);
    connection_.reset(opened);
    if (result != SQLITE_OK)
        throw_last_error(opened);
    sqlite3_busy_timeout(opened, lock_patience_ms);
}

void Database::execute(const std::string& sql) {
    const int result = sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr);
    if (result != SQLITE_OK)
        throw_last_error(connection_.get());
}

sqlite3_stmt* Database::prepared(const char* sql) {
    auto& kept = statements_[sql];
    if (!kept) {
        sqlite3_stmt* statement = nullptr;
        const int result = sqlite3_prepare_v2(connection_.get(), sql, -1, &statement, nullptr);
        if (result != SQLITE_OK)
            throw_last_error(connection_.get());
        kept.reset(statement);
    }
    return kept.get();
}

int Database::changes() const {
    return sqlite3_changes(connection_.get());
}

bool Database::has_moved() const {
    int moved = 0;
    sqlite3_file_control(connection_.get(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    return moved != 0;
}

} // namespace drover::jobs
