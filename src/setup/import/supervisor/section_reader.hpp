#pragma once

#include <set>

#include <fmt/core.h>

#include "setup/draft.hpp"
#include "setup/import/supervisor/ini.hpp"
#include "setup/import/supervisor/values.hpp"

namespace drover::setup {

/// The absolute path of the directory that holds `file`.
std::string directory_of(const std::string& file);

/// Expands and checks the values in one section of Supervisor's files. It remembers which were asked for.
class SectionReader {
public:
    explicit SectionReader(const IniSection& section, Variables known)
        : names(std::move(known)), section_(section) {}

    Variables names; ///< What each `%(name)s` expands to.

    /// If `convert` throws an InputError, the value's file, line and key are put in front of its message.
    template <class Convert>
    auto read(const std::string& key, const std::string& otherwise, Convert convert) {
        asked_.insert(key);
        const auto found = section_.values.find(key);
        if (found == section_.values.end())
            return convert(otherwise);
        const IniValue& value = found->second;
        names["here"] = directory_of(value.file);
        try {
            return convert(expand_percent(value.text, names));
        } catch (const InputError& error) {
            throw InputError(fmt::format("{}:{}: {}: {}", value.file, value.line, key, error.what()));
        }
    }

    std::string text(const std::string& key, const std::string& otherwise = "");

    /// `normalize` returns a value's standard spelling, or an empty string if the value is bad.
    template <class Normalize>
    std::string checked(const std::string& key, const std::string& otherwise, const std::string& expected,
                        Normalize normalize) {
        return read(key, otherwise, [&](const std::string& value) {
            if (has_variable(value) || !section_.values.contains(key))
                return value;
            std::string result = normalize(value);
            if (result.empty())
                throw InputError(
                    "expected " + expected +
                    (value.find('\n') == std::string::npos ? "" : "; the indented line below continues it"));
            return result;
        });
    }

    std::string number(const std::string& key, const std::string& otherwise, long least, long most);

    /// `third` is a word that is allowed besides true and false.
    std::string boolean(const std::string& key, const std::string& third = "");

    [[nodiscard]] Variables unread() const;

private:
    const IniSection& section_;
    std::set<std::string> asked_;
};

} // namespace drover::setup
