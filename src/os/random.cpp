#include "os/random.hpp"

#include <array>

#include <fmt/core.h>
#include <sys/random.h>

#include "os/fd.hpp"

namespace drover::os {

std::string random_token() {
    std::array<std::uint64_t, 2> bits{};
    check(getentropy(bits.data(), sizeof bits), "draw random bytes");
    return fmt::format("{:016x}{:016x}", bits[0], bits[1]);
}

} // namespace drover::os
