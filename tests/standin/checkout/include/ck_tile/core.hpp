// Refuses the flags with which CK would build something other than what was asked for.
#pragma once

#if !defined(__HIP__) || __cplusplus < 201703L
#error "this is HIP code in C++17 or later"
#endif

// The host pass of a HIP compiler does not know the GPU, so the build must say which it is.
#if CK_CMAKE_GPU_TARGET_IDS == 0x090A
#define GPU_NAME "gfx90a"
#elif CK_CMAKE_GPU_TARGET_IDS == 0x0942
#define GPU_NAME "gfx942"
#elif CK_CMAKE_GPU_TARGET_IDS == 0x0950
#define GPU_NAME "gfx950"
#elif CK_CMAKE_GPU_TARGET_IDS == 0x1201
#define GPU_NAME "gfx1201"
#else
#error "CK_CMAKE_GPU_TARGET_IDS names no GPU"
#endif

#ifdef __HIP_DEVICE_COMPILE__
#include "ck_tile/device.hpp"
#endif

#ifdef __clang__
// For a real HIP compiler there is a kernel, so that the program holds a code object. Nothing launches it.
#include <hip/hip_runtime.h>

static __global__ __attribute__((used)) void standin_kernel(float* data)
{
#ifdef __HIP_DEVICE_COMPILE__
    data[threadIdx.x] *= DEVICE_FACTOR;
#endif
}
#endif
