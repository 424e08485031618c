// Two stages: the next one is loaded while this one is multiplied, with one barrier for each step.
#pragma once

#include "tile.hpp"

struct prefetch {
  template <class T, class Args>
  static __device__ void run(const Args& args, int top, int left, typename T::Sums& sums) {
    __shared__ typename T::Stage stages[2];
    T::load(stages[0], args, top, left, 0);
    for (int depth = 0, current = 0; depth < args.k; depth += T::k, current ^= 1) {
      barrier();
      if (depth + T::k < args.k) T::load(stages[current ^ 1], args, top, left, depth + T::k);
      T::multiply(stages[current], sums);
    }
  }
};
