#pragma once

#include "base/archive.hpp"
#include "jobs/history/recorder.hpp"

namespace drover::jobs {

void serialize(Archive& archive, Recorder::Saved& saved);

} // namespace drover::jobs
