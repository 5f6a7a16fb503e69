#pragma once

namespace drover::web {

/// Serves HTTP on descriptor 3, for as long as the master holds the other end of standard input. Throws
/// std::exception.
[[noreturn]] void serve();

} // namespace drover::web
