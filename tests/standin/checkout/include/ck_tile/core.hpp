// Refuses the flags with which CK would build something other than what was asked for.
#pragma once

#if !defined(__HIP__) || __cplusplus < 202002L
#error "this is HIP code in C++20"
#endif
#if(defined(__gfx950__) || defined(__gfx1201__)) != defined(CK_TILE_USE_OCP_FP8)
#error "host and device disagree on the fp8 format"
#endif
#if !defined(CK_TILE_USE_WMMA) || CK_TILE_USE_WMMA != defined(__gfx1201__)
#error "CK_TILE_USE_WMMA does not suit the GPU"
#endif
