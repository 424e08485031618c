// The shape of one block's work, and the steps that both pipelines are made of.
#pragma once

#include <hip/hip_runtime.h>

#include <cstdint>
#include <type_traits>

constexpr int kThreadsPerSide = 8;
constexpr int kThreads = kThreadsPerSide * kThreadsPerSide;

// C (m x n) = A (m x k) times the transpose of B (n x k). All three are stored by rows.
template <class In, class Out>
struct Arguments {
  const In* a;
  const In* b;
  Out* c;
  int m, n, k;
  bool by_columns;  // the order in which blocks take the tiles of C
};

// What __syncthreads() does. Spelt out, it links even where HIP's headers are older than its device libraries.
inline __device__ void barrier() {
#ifdef __HIP_DEVICE_COMPILE__
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
#else
  __syncthreads();
#endif
}

// Adds the products of four neighbouring elements.
inline __device__ float dot4(const float* a, const float* b, float sum) {
  for (int i = 0; i < 4; ++i) sum += a[i] * b[i];
  return sum;
}

inline __device__ int32_t dot4(const int8_t* a, const int8_t* b, int32_t sum) {
#ifdef __HIP_DEVICE_COMPILE__
  int32_t packed_a, packed_b;
  __builtin_memcpy(&packed_a, a, 4);
  __builtin_memcpy(&packed_b, b, 4);
  return __builtin_amdgcn_sdot4(packed_a, packed_b, sum, false);
#else
  for (int i = 0; i < 4; ++i) sum += a[i] * b[i];
  return sum;
#endif
}

template <class Element, int M, int N, int K>
struct Tile {
  static_assert(M % kThreadsPerSide == 0 && N % kThreadsPerSide == 0, "the threads must divide the tile");
  static_assert(K % 4 == 0, "products are summed four at a time");

  using In = Element;
  using Out = std::conditional_t<std::is_same_v<In, int8_t>, int32_t, float>;
  static constexpr int m = M, n = N, k = K;
  static constexpr int rows = M / kThreadsPerSide, columns = N / kThreadsPerSide;  // of one thread

  // One step along k, in shared memory.
  struct Stage {
    alignas(16) In a[M][K];
    alignas(16) In b[N][K];
  };
  using Sums = Out[rows][columns];

  // Whatever lies outside the matrices is read as zero.
  static __device__ void load(Stage& stage, const Arguments<In, Out>& args, int top, int left, int depth) {
    for (int i = threadIdx.x; i < M * K; i += kThreads) {
      const int row = top + i / K, along = depth + i % K;
      stage.a[i / K][i % K] = row < args.m && along < args.k ? args.a[row * args.k + along] : In{};
    }
    for (int i = threadIdx.x; i < N * K; i += kThreads) {
      const int row = left + i / K, along = depth + i % K;
      stage.b[i / K][i % K] = row < args.n && along < args.k ? args.b[row * args.k + along] : In{};
    }
  }

  static __device__ int first_row() { return threadIdx.x / kThreadsPerSide * rows; }
  static __device__ int first_column() { return threadIdx.x % kThreadsPerSide * columns; }

  static __device__ void multiply(const Stage& stage, Sums& sums) {
    for (int along = 0; along < K; along += 4)
      for (int i = 0; i < rows; ++i)
        for (int j = 0; j < columns; ++j)
          sums[i][j] = dot4(&stage.a[first_row() + i][along], &stage.b[first_column() + j][along], sums[i][j]);
  }
};
