#pragma once

// A static build (-Dstatic=true) must load no shared library: the host's were built for another C library.

#include <string>
#include <string_view>

namespace drover::os {

#ifdef DROVER_STATIC
constexpr bool is_static_build = true;
#else
constexpr bool is_static_build = false;
#endif

/// Has a static build look up users and groups only in /etc, and host names only there and in DNS. Call it
/// before any lookup.
void use_only_built_in_lookups();

/// The network directories, such as "ldap, sss", that the text of an nsswitch.conf names for `passwd` or
/// `group`.
std::string directory_services(std::string_view nsswitch, std::string_view database);

/// Those of this host that this build cannot ask. Empty if there is none.
std::string unavailable_directory_services(std::string_view database);

} // namespace drover::os
