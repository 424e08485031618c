#define VARIANTS "standard preshuffle"
#define REFUSED -3
#define USES_REGISTRY 1
#include "binding.hpp"
