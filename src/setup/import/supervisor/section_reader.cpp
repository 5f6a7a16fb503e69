#include "setup/import/supervisor/section_reader.hpp"

#include <filesystem>

#include "base/text.hpp"
#include "config/values.hpp"

namespace drover::setup {

std::string directory_of(const std::string& file) {
    return std::filesystem::absolute(file).lexically_normal().parent_path();
}

std::string SectionReader::text(const std::string& key, const std::string& otherwise) {
    return read(key, otherwise, [](const std::string& value) { return value; });
}

std::string SectionReader::number(const std::string& key, const std::string& otherwise, long least,
                                  long most) {
    return checked(key, otherwise, fmt::format("a whole number from {} to {}", least, most),
                   [&](const std::string& value) {
                       const auto parsed = config::parse_integer(value);
                       return parsed && *parsed >= least && *parsed <= most ? std::to_string(*parsed) : "";
                   });
}

std::string SectionReader::boolean(const std::string& key, const std::string& third) {
    const std::string expected = third.empty() ? "true or false" : "true, false or " + third;
    return checked(key, "", expected, [&](const std::string& value) -> std::string {
        if (const auto parsed = config::parse_boolean(value))
            return *parsed ? "true" : "false";
        return lower(value) == third ? third : "";
    });
}

Variables SectionReader::unread() const {
    Variables rest;
    for (const auto& [key, value] : section_.values) {
        if (!asked_.contains(key))
            rest[key] = value.text;
    }
    return rest;
}

} // namespace drover::setup
