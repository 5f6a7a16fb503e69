#include "setup/import/supervisor/secrets.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace drover::setup {
namespace {

bool names_secret(const std::string& name) {
    const auto word = lower(name);
    return std::ranges::any_of(std::array{"pass", "_pw", "_pwd", "token", "key", "dsn", "auth", "salt"},
                               [&](const char* end) { return word.ends_with(end); }) ||
           std::ranges::any_of(std::array{"passw", "passphrase", "secret", "credential", "webhook"},
                               [&](const char* part) { return word.find(part) != std::string::npos; });
}

/// A URL with a password, or with a token in place of the user.
bool has_url_secret(const std::string& text) {
    for (auto at = text.find("://"); at != std::string::npos; at = text.find("://", at + 1)) {
        const auto authority = text.substr(at + 3, text.find_first_of("/ ", at + 3) - at - 3);
        const auto end = authority.rfind('@');
        if (end == std::string::npos)
            continue;
        const auto login = authority.substr(0, end);
        const auto secret = login.substr(login.find(':') + 1);
        if (!secret.empty() && !has_variable(secret))
            return true;
    }
    return false;
}

bool is_secret_setting(const std::string& name, const std::string& value) {
    return has_url_secret(value) || (names_secret(name) && !value.empty() && !has_variable(value));
}

} // namespace

void note_secrets(const SupervisorProgram& process, Draft& draft) {
    for (const auto& [name, value] : process.env) {
        if (is_secret_setting(name, value))
            draft.note(name, "the file now holds its value; keep the file private, or move that to .env");
    }
    for (const auto& word : split(join(process.words, " "), ' ')) {
        const auto equals = word.find('=');
        if (has_url_secret(word) || (equals != std::string::npos &&
                                     is_secret_setting(word.substr(0, equals), word.substr(equals + 1))))
            draft.note(process.section,
                       "its command seems to hold a secret, and so does the file now; keep the file private");
    }
}

} // namespace drover::setup
