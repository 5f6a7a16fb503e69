#include "config/yaml/variables.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/yaml/document.hpp"

namespace drover::config {

bool is_variable_name(std::string_view name) {
    return !name.empty() && !std::isdigit(static_cast<unsigned char>(name[0])) &&
           std::ranges::all_of(name, [](unsigned char c) { return std::isalnum(c) || c == '_'; });
}

Expansion expand_variables(std::string_view written) {
    Expansion result;
    const auto append = [&](std::string_view text, bool inserted) {
        result.text += text;
        result.inserted.resize(result.text.size(), inserted);
    };
    constexpr std::size_t most_names_reported = 10;
    std::vector<std::string> unset;
    for (auto at = written.find("${"); at != std::string_view::npos; at = written.find("${")) {
        const bool escaped = at > 0 && written[at - 1] == '$';
        append(written.substr(0, at), false);
        written.remove_prefix(at + 2);
        if (escaped) {
            append("{", false);
            continue;
        }
        const auto inside = written.substr(0, written.find('}'));
        const auto separator = inside.find(":-");
        const std::string name(inside.substr(0, separator));
        if (inside.size() == written.size() || !is_variable_name(name))
            return {.fault = "write a variable as ${NAME} or ${NAME:-default}, and a literal `${` as `$${`"};
        if (inside.find("${") != std::string_view::npos)
            return {.fault = "a default cannot hold another variable; write its value"};
        written.remove_prefix(inside.size() + 1);
        result.variables.push_back(name);
        const char* value = std::getenv(name.c_str());
        if (separator != std::string_view::npos && (!value || !*value))
            append(inside.substr(separator + 2), false);
        else if (value)
            append(value, true);
        else if (unset.size() < most_names_reported && std::ranges::find(unset, name) == unset.end())
            unset.push_back(name);
        if (result.text.size() > file_size_limit)
            return {.fault = "larger than 1 MiB with its variables; shorten it"};
    }
    if (!unset.empty())
        return {.fault = fmt::format("the environment has no {}; set it, or write ${{{}:-default}}",
                                     join(unset, " and no "), unset[0])};
    append(written, false);
    return result;
}

} // namespace drover::config
