// One stage: load, wait, multiply, wait.
#pragma once

#include "tile.hpp"

struct simple {
  template <class T, class Args>
  static __device__ void run(const Args& args, int top, int left, typename T::Sums& sums) {
    __shared__ typename T::Stage stage;
    for (int depth = 0; depth < args.k; depth += T::k) {
      T::load(stage, args, top, left, depth);
      barrier();
      T::multiply(stage, sums);
      barrier();
    }
  }
};
