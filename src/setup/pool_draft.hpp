#pragma once

// A pool's keys from the options of queue:work, which both Supervisor's commands and Horizon's settings come
// down to.

#include "setup/draft.hpp"
#include "setup/import/supervisor/values.hpp"

namespace drover::setup {

/// The names in a comma list, as the loader takes them. Notes any that will be served differently.
std::vector<std::string> queue_names(const std::string& list, const std::string& subject, Draft& draft);

/// Adds the key for each of timeout, tries, backoff, sleep, rest, memory, max-jobs and max-time that is set.
/// A value that the loader would refuse is left out, with a note. The note names it as a flag, unless
/// `spellings` has the name of the setting that it came from.
void add_work_options(const Variables& options, Item& pool, const std::string& subject, Draft& draft,
                      const Variables& spellings = {});

} // namespace drover::setup
