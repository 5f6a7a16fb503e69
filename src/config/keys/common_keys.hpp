#pragma once

// What apps, programs and the top level read alike.

#include "config/model.hpp"
#include "config/yaml/section.hpp"

namespace drover::config {

/// `format` is for the top level alone.
const std::vector<std::string>& log_keys();

/// Names are typed as `APP/POOL` on command lines.
void check_name(const std::string& name, const Field& field);

/// `otherwise` is who would run it without the key.
void read_user(const Field& field, Account& into, const std::string& otherwise);

/// Reports a user, or its groups, that this host keeps where a static build cannot look.
void check_user_lookup(const Field& field, const Account& user);

/// Adds to what `into` holds.
void read_env(const Field& field, std::map<std::string, std::string>& into);

/// `format` is null for an app's log.
void read_log(const Field& field, LogFile& into, LogFormat* format);

} // namespace drover::config
