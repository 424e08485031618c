#include "ck_tile/dispatcher.hpp"

bool select_kernel() { return is_registered(); }
