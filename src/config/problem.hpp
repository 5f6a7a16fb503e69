#pragma once

#include <string>
#include <vector>

namespace drover::config {

struct Problem {
    std::string file;
    int line = 0; ///< From 1; 0 for the file as a whole.
    std::string key;
    std::string text; ///< What is wrong, then the fix.
    bool warning = false;
};

/// Everything that is wrong with a configuration, so that one run reports it all.
class Problems {
public:
    /// A fault that several pools inherit from one line is kept once.
    void add(Problem problem);

    [[nodiscard]] bool has_errors() const { return errors_ > 0; }
    [[nodiscard]] const std::vector<Problem>& all() const { return all_; }

    /// One `file:line: key: text` line for each, in file order.
    [[nodiscard]] std::vector<std::string> lines() const;

private:
    std::vector<Problem> all_;
    int errors_ = 0;
    bool overflowed_ = false;
};

} // namespace drover::config
