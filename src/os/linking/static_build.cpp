#include "os/linking/static_build.hpp"

#include <algorithm>
#include <array>
#include <vector>

#ifdef DROVER_STATIC
#include <nss.h>
#endif

#include "base/text.hpp"
#include "os/files.hpp"

namespace drover::os {

void use_only_built_in_lookups() {
#ifdef DROVER_STATIC
    for (const char* database : {"passwd", "group", "initgroups"})
        __nss_configure_lookup(database, "files");
    __nss_configure_lookup("hosts", "files dns");
#endif
}

std::string directory_services(std::string_view nsswitch, std::string_view database) {
    // Hosts list `systemd` and `db` by default, and hardly ever keep an app's user there.
    constexpr std::array local_services{"files", "compat", "systemd", "db"};
    std::vector<std::string> services;
    for (const auto& line : split(nsswitch, '\n')) {
        const auto parts = split(split(line, '#')[0], ':');
        if (parts.size() != 2 || trim(parts[0]) != database)
            continue;
        std::string words(trim(parts[1]));
        std::ranges::replace(words, '\t', ' ');
        for (const auto& word : split(words, ' ')) {
            const bool is_action = word.find_first_of("[=]") != std::string::npos;
            if (!word.empty() && !is_action && std::ranges::count(local_services, word) == 0)
                services.push_back(word);
        }
    }
    return join(services, ", ");
}

std::string unavailable_directory_services(std::string_view database) {
    return is_static_build ? directory_services(read_if_there("/etc/nsswitch.conf"), database) : "";
}

} // namespace drover::os
