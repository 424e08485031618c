// Just enough of HIP to run examples/hip_gemm on the processor: one block at a time, with real threads.
#pragma once

#include <pthread.h>

#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(threads)

struct Index { unsigned x; };
inline thread_local Index threadIdx, blockIdx;
inline pthread_barrier_t block_barrier;
inline void __syncthreads() { pthread_barrier_wait(&block_barrier); }

enum hipError_t { hipSuccess };
enum { hipMemcpyHostToDevice, hipMemcpyDeviceToHost };
inline const char* hipGetErrorString(hipError_t) { return ""; }
inline hipError_t hipGetLastError() { return hipSuccess; }
inline hipError_t hipMalloc(void** pointer, size_t size) { return *pointer = std::malloc(size), hipSuccess; }
inline hipError_t hipMemcpy(void* to, const void* from, size_t size, int) {
  return std::memcpy(to, from, size), hipSuccess;
}

template <class Args>
void hipLaunchKernelGGL(void (*kernel)(Args), unsigned blocks, unsigned threads, int, int, Args args) {
  pthread_barrier_init(&block_barrier, nullptr, threads);
  for (unsigned block = 0; block < blocks; ++block) {
    std::vector<std::thread> running;
    for (unsigned thread = 0; thread < threads; ++thread)
      running.emplace_back([=] { threadIdx.x = thread, blockIdx.x = block, kernel(args); });
    for (std::thread& thread : running) thread.join();
  }
}
