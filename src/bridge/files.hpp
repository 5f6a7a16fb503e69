#pragma once

#include <string_view>
#include <vector>

namespace drover::bridge {

struct File {
    std::string_view name;
    std::string_view content;
};

/// The PHP files, which the build embeds.
const std::vector<File>& files();

} // namespace drover::bridge
