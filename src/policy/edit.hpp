#pragma once

// Only the policy itself and its tests may include this file. `scripts/lint` checks that.

#include "policy/ref.hpp"

namespace drover::policy {

struct Editor {
    template <class Part>
    static Part& open(Ref<Part> ref) {
        return *ref.part_;
    }
};

template <class Part>
Part& edit(Ref<Part> ref) {
    return Editor::open(ref);
}

} // namespace drover::policy
