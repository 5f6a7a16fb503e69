#pragma once

#include <stdexcept>
#include <string>

#include <dlfcn.h>

// LIBRARY_FUNCTION(library, name) gives a pointer to that function. A static build holds it already.
#ifdef DROVER_STATIC
#define LIBRARY_FUNCTION(library, name) (&::name)
#else
#define LIBRARY_FUNCTION(library, name) drover::os::load_function<decltype(&::name)>(library, #name)
#endif

namespace drover::os {

/// Finds a function at run time, so that a library takes no memory in a process that never uses it. The
/// library then stays loaded. Throws std::runtime_error.
template <class Pointer>
Pointer load_function(const char* library, const char* name) {
    void* handle = dlopen(library, RTLD_NOW);
    void* function = handle ? dlsym(handle, name) : nullptr;
    if (!function)
        throw std::runtime_error(std::string("it needs the library ") + library);
    return reinterpret_cast<Pointer>(function);
}

} // namespace drover::os
