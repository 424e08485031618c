// Usage: gemm INSTANCE rows|columns M N K
// Runs one of the instances that instances.inc lists, and compares it with plain loops.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "gemm/gemm.hpp"

static void require(hipError_t status) {
  if (status == hipSuccess) return;
  std::printf("HIP error: %s\n", hipGetErrorString(status));
  std::exit(2);
}

template <class Element>
static Element* on_device(const std::vector<Element>& values) {
  void* copy;
  require(hipMalloc(&copy, values.size() * sizeof(Element)));
  require(hipMemcpy(copy, values.data(), values.size() * sizeof(Element), hipMemcpyHostToDevice));
  return static_cast<Element*>(copy);
}

template <class In, class Out>
static int check(void (*kernel)(Arguments<In, Out>), int tile_m, int tile_n, char** words) {
  const int m = std::atoi(words[3]), n = std::atoi(words[4]), k = std::atoi(words[5]);
  // Small whole numbers, whose sums are exact in every type, so the comparison needs no tolerance.
  std::vector<In> a(m * k), b(n * k);
  for (In& value : a) value = std::rand() % 15 - 7;
  for (In& value : b) value = std::rand() % 15 - 7;
  std::vector<Out> c(m * n, 1 << 20);

  const bool by_columns = !std::strcmp(words[2], "columns");
  const Arguments<In, Out> args{on_device(a), on_device(b), on_device(c), m, n, k, by_columns};
  const int blocks = ((m + tile_m - 1) / tile_m) * ((n + tile_n - 1) / tile_n);
  hipLaunchKernelGGL(kernel, blocks, kThreads, 0, 0, args);
  require(hipGetLastError());
  require(hipMemcpy(c.data(), args.c, c.size() * sizeof(Out), hipMemcpyDeviceToHost));

  for (int i = 0; i < m * n; ++i) {
    Out expected = 0;
    for (int along = 0; along < k; ++along) expected += a[i / n * k + along] * b[i % n * k + along];
    if (c[i] != expected) {
      std::printf("mismatch at row %d, column %d\n", i / n, i % n);
      return 1;
    }
  }
  std::puts("correct");
  return 0;
}

#define INSTANCE(name, ...) struct name;
#include "instances.inc"
#undef INSTANCE

int main(int count, char** words) {
  if (count != 6) return std::puts("usage: gemm INSTANCE rows|columns M N K"), 2;
#define INSTANCE(name, type, pipeline, m, n, k) \
  if (!std::strcmp(words[1], #name)) return check(gemm<name, Tile<type, m, n, k>, pipeline>, m, n, words);
#include "instances.inc"
  std::printf("this build has no %s\n", words[1]);
  return 2;
}
