#define VARIANTS "grouped"
#define REFUSED -2
#define USES_REGISTRY 1
#include "binding.hpp"
