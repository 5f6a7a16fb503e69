#pragma once

// Questions to an app, each answered by a PHP process that boots it and exits.

#include "base/json.hpp"
#include "config/model.hpp"
#include "setup/draft.hpp"

namespace drover::setup {

/// Runs as the app's user, for at most `limit` unless that is 0. The answer is an object, with an `error` if
/// the app gave up; php/Inquiry.php has the questions. Throws std::system_error.
Json inquire(const config::Launch& launch, const Json& question, Seconds limit);

/// For an app that no file defines yet. Its user is its owner, as config::owner_of_app() has it. Throws
/// InputError.
struct UnconfiguredApp {
    UnconfiguredApp(const std::string& directory, const std::string& php);

    /// Throws std::runtime_error if the app does not answer.
    [[nodiscard]] Json ask(const Json& question) const;

    /// Adds the app to the file, with its directory, user and PHP.
    Item& add_to(Draft& draft) const;

    config::Launch launch;
};

} // namespace drover::setup
