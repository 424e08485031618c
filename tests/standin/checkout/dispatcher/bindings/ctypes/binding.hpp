// The body of every binding. The including file names its VARIANTS, its REFUSED status and USES_REGISTRY.
#pragma once
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "ck_tile/dispatcher.hpp"

#ifndef CK_TILE_SINGLE_KERNEL_INCLUDE
#error "the kernel's names are not exported"
#endif

extern "C" const char* dispatcher_get_kernel_name() { return KERNEL_NAME; }

// Returns the status, and in `summed` how much of K the kernel adds up. Python then does the arithmetic.
extern "C" int standin_launch(long m, long n, long k, long* summed)
{
    if(!strstr(VARIANTS, VARIANT) || strcmp(GFX_ARCH, GPU_NAME))
        return -1;
#if USES_REGISTRY
    if(!register_kernel(KERNEL_NAME) || !select_kernel())
        return -2;
#endif
#ifndef FAULT_REFUSE
    if((m % TileM && !kPadM) || (n % TileN && !kPadN) || (k % TileK && !kPadK))
#endif
        return REFUSED;
    *summed = k;
#if defined(FAULT_WRONG)
    *summed = k / 2;
#elif defined(FAULT_SEGFAULT)
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    raise(SIGSEGV);
#endif
    return 0;
}
