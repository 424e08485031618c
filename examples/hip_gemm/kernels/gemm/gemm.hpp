// The whole library. Like many, it includes every pipeline, whichever an instance uses.
#pragma once

#include "prefetch_pipeline.hpp"
#include "simple_pipeline.hpp"
#include "tile.hpp"

// `Name` does nothing but put the instance's name into the kernel's symbol.
template <class Name, class T, class Pipeline>
__global__ void __launch_bounds__(kThreads) gemm(Arguments<typename T::In, typename T::Out> args) {
  const int down = (args.m + T::m - 1) / T::m, across = (args.n + T::n - 1) / T::n, block = blockIdx.x;
  const int top = (args.by_columns ? block % down : block / across) * T::m;
  const int left = (args.by_columns ? block / down : block % across) * T::n;

  typename T::Sums sums = {};
  Pipeline::template run<T>(args, top, left, sums);
  for (int i = 0; i < T::rows; ++i)
    for (int j = 0; j < T::columns; ++j) {
      const int row = top + T::first_row() + i, column = left + T::first_column() + j;
      if (row < args.m && column < args.n) args.c[row * args.n + column] = sums[i][j];
    }
}
