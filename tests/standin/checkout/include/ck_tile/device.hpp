// Only the device pass reads this header.
#pragma once

#if(defined(__gfx950__) || defined(__gfx1201__)) != defined(CK_TILE_USE_OCP_FP8)
#error "host and device disagree on the fp8 format"
#endif
#if !defined(CK_TILE_USE_WMMA) || CK_TILE_USE_WMMA != defined(__gfx1201__)
#error "CK_TILE_USE_WMMA does not suit the GPU"
#endif
#if CK_CMAKE_GPU_TARGET_IDS != 0x090A * defined(__gfx90a__) + 0x0942 * defined(__gfx942__) + \
                                   0x0950 * defined(__gfx950__) + 0x1201 * defined(__gfx1201__)
#error "CK_CMAKE_GPU_TARGET_IDS names another GPU than --offload-arch"
#endif

#define DEVICE_FACTOR 1234.5f
