#include "setup/systemd_unit.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "setup/draft.hpp"

namespace drover::setup {
namespace {

std::string unit_word(const std::string& path) {
    if (printable(path) != path || path.find_first_of("\"'\\$%\t") != std::string::npos)
        throw InputError("systemd would misread the path " + printable(path) +
                         "; use one without quotes, backslashes, `$`, `%` or control characters");
    return path.find(' ') == std::string::npos ? path : '"' + path + '"';
}

std::string fill_in_unit(std::string_view name, const std::string& binary, const std::string& config) {
    const auto unit = std::ranges::find(unit_templates(), name, &EmbeddedFile::name);
    std::vector<std::string> lines;
    for (auto line : split(unit->content, '\n')) {
        // The binary alone has no man pages.
        if (line.starts_with("Documentation="))
            continue;
        // From the right, so that no path is searched for a placeholder.
        for (const auto& [placeholder, value] :
             {std::pair(std::string_view("@config@"), config), {"@binary@", binary}}) {
            if (const auto at = line.find(placeholder); at != std::string::npos)
                line.replace(at, placeholder.size(), value);
        }
        lines.push_back(line);
    }
    return join(lines, "\n");
}

} // namespace

std::string system_unit(const std::string& binary, const std::string& config_file) {
    return fill_in_unit("drover.service.in", unit_word(binary), unit_word(config_file));
}

std::string per_user_unit(const std::string& binary) {
    return fill_in_unit("drover@.service.in", unit_word(binary), "/etc/drover/%i.yaml");
}

} // namespace drover::setup
