#include "ck_tile/dispatcher.hpp"

static const char* registered = nullptr;

bool register_kernel(const char* name) { return (registered = name) != nullptr; }
bool is_registered() { return registered != nullptr; }
