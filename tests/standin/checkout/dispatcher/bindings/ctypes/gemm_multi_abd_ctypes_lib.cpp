#define VARIANTS "multi_abd"
#define REFUSED -2
#define USES_REGISTRY 0
#include "binding.hpp"
