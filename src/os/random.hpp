#pragma once

#include <string>

namespace drover::os {

/// 32 hexadecimal digits that cannot be guessed. Throws std::system_error.
std::string random_token();

} // namespace drover::os
