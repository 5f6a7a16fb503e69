#pragma once

#include <memory>
#include <string>
#include <vector>

#include "config/problem.hpp"

namespace drover::config {

constexpr std::size_t file_size_limit = std::size_t{1024} * 1024;
constexpr int depth_limit = 32;
/// Counted with aliases expanded, which is what a walk of the tree costs.
constexpr std::size_t node_limit = 200'000;

struct Node;
using NodePtr = std::shared_ptr<const Node>;

struct Entry {
    std::string key;
    int line = 0;
    NodePtr value;
    bool merged = false; ///< Came through `<<`, so the map's own key of that name wins.
};

/// A YAML value with its aliases and merge keys resolved. Duplicate keys are kept, for the reader to report.
struct Node {
    enum class Kind { empty, scalar, list, map };

    Kind kind = Kind::empty;
    int line = 0;
    std::string text;           ///< With its variables replaced.
    std::string written;        ///< Set if it has variables. Messages quote this, as a value may be a secret.
    std::vector<bool> inserted; ///< Which bytes of `text` came from the environment.
    std::string fault;          ///< Why its variables could not be replaced, for the reader to report.
    std::vector<std::string> variables; ///< The names of the variables that it uses.
    std::vector<NodePtr> items;
    std::vector<Entry> entries; ///< The map's own, then the merged ones in order of precedence.
};

/// Returns null, having added a problem, unless `text` is one YAML document within the limits.
NodePtr parse_document(const std::string& text, const std::string& file, Problems& problems);

} // namespace drover::config
