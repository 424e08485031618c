#define VARIANTS "stream_k"
#define REFUSED -2
#define USES_REGISTRY 0
#include "binding.hpp"
