#pragma once

// SQLite's connections and statements, owned. Whatever fails throws SqliteError.

#include <cstdint>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace drover::jobs {

struct SqliteError : std::runtime_error {
    bool is_damage;
    SqliteError(const std::string& why, bool damage) : std::runtime_error(why), is_damage(damage) {}
};

/// One run of a statement, which its Database keeps. The same SQL must not be run twice at once.
class Rows {
public:
    explicit Rows(sqlite3_stmt* statement) : statement_(statement) {}

    /// Moves to the next row, if there is one.
    bool next();
    [[nodiscard]] std::int64_t integer(int column) const;
    [[nodiscard]] double real(int column) const;
    /// Valid until next().
    [[nodiscard]] std::string_view text(int column) const;

private:
    friend class Database;
    struct Reset {
        void operator()(sqlite3_stmt* statement) const;
    };

    void bind(std::int64_t value);
    void bind(int value) { bind(std::int64_t{value}); }
    void bind(double value);
    void bind(std::string_view value);

    std::unique_ptr<sqlite3_stmt, Reset> statement_;
    int bound_ = 0;
};

class Database {
public:
    enum class Mode { must_exist, create };

    Database(const std::string& path, Mode mode);

    /// Any number of statements without values.
    void execute(const std::string& sql);

    template <class... Values>
    Rows query(const char* sql, const Values&... values) {
        Rows rows(prepared(sql));
        (rows.bind(values), ...);
        return rows;
    }

    /// Returns how many rows it has changed.
    template <class... Values>
    int change(const char* sql, const Values&... values) {
        query(sql, values...).next();
        return changes();
    }

    /// The first column of the first row, or 0.
    template <class... Values>
    std::int64_t number(const char* sql, const Values&... values) {
        Rows rows = query(sql, values...);
        return rows.next() ? rows.integer(0) : 0;
    }

    /// Whether its path now leads to another file, or to none.
    [[nodiscard]] bool has_moved() const;

private:
    struct Close {
        void operator()(sqlite3* connection) const;
        void operator()(sqlite3_stmt* statement) const;
    };

    sqlite3_stmt* prepared(const char* sql);
    [[nodiscard]] int changes() const;

    std::unique_ptr<sqlite3, Close> connection_;
    std::map<const char*, std::unique_ptr<sqlite3_stmt, Close>> statements_; ///< By the address of their SQL.
};

} // namespace drover::jobs
