#pragma once

// Supervisor's INI dialect, which is that of Python's configparser. No C library shares its rules for
// continued lines, comments and [DEFAULT].

#include <map>
#include <string>
#include <vector>

namespace drover::setup {

struct IniValue {
    std::string text;
    std::string file;
    int line = 0;
};

struct IniSection {
    std::string name;
    std::string place;                      ///< `file:line` of its first header.
    std::map<std::string, IniValue> values; ///< By key, in lower case.
};

/// Adds a file's sections to `sections`, merging those of one name. Throws InputError.
void parse_ini(std::string_view text, const std::string& file, std::vector<IniSection>& sections);

} // namespace drover::setup
