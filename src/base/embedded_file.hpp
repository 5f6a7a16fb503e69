#pragma once

#include <string_view>
#include <vector>

namespace drover {

/// A file that the build has compiled into the binary.
struct EmbeddedFile {
    std::string_view name;
    std::string_view content;
};

} // namespace drover
