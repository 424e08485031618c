/* out[m][n][M0][N0] = lhs[m][k][M0][K0] times the transpose of rhs[n][k][N0][K0]. The build defines the tile. */

#include "elements.h"
#include "exported_bits.h"

typedef struct {
  element lhs, rhs, out;
} types;

static const types TYPES[IREE_UK_FLAG_MMT4D_TYPE_END] = {
    [IREE_UK_FLAG_MMT4D_TYPE_F32F32F32] = {F32, F32, F32},
    [IREE_UK_FLAG_MMT4D_TYPE_S8S8S32] = {S8, S8, S32},
    [IREE_UK_FLAG_MMT4D_TYPE_F16F16F32] = {F16, F16, F32},
    [IREE_UK_FLAG_MMT4D_TYPE_F16F16F16] = {F16, F16, F16},
    [IREE_UK_FLAG_MMT4D_TYPE_BF16BF16F32] = {BF16, BF16, F32},
    [IREE_UK_FLAG_MMT4D_TYPE_BF16BF16BF16] = {BF16, BF16, BF16},
    [IREE_UK_FLAG_MMT4D_TYPE_S16S16S32] = {S16, S16, S32},
    [IREE_UK_FLAG_MMT4D_TYPE_S16U4S32] = {S16, U4, S32},
};

/* Where the element at `depth` of a matrix's `row` lies, with k tiles of `tile_rows` by K0 to a row. */
static int locate(int row, int depth, int k, int tile_rows) {
  return ((row / tile_rows * k + depth / K0) * tile_rows + row % tile_rows) * K0 + depth % K0;
}

/* Returns 0, or 1 if the flags name no type. Integer sums wrap round. */
int mmt4d(uint32_t flags, const void *lhs, const void *rhs, void *out, int m, int n, int k) {
  uint32_t code = flags & IREE_UK_FLAG_MMT4D_TYPE_MASK;
  if (code == IREE_UK_FLAG_MMT4D_TYPE_NONE || code >= IREE_UK_FLAG_MMT4D_TYPE_END) return 1;
  types type = TYPES[code];
  int accumulate = flags & IREE_UK_FLAG_MMT4D_ACCUMULATE;
  element partial = flags & IREE_UK_FLAG_MMT4D_SKIP_INTERMEDIATE_ROUNDINGS ? F32 : type.out;

  for (int row = 0; row < m * M0; row++) {
    for (int column = 0; column < n * N0; column++) {
      int at = ((row / M0 * n + column / N0) * M0 + row % M0) * N0 + column % N0;
      if (type.out == S32) {
        uint32_t sum = accumulate ? ((uint32_t *)out)[at] : 0;
        for (int depth = 0; depth < k * K0; depth++)
          sum += load_integer(type.lhs, lhs, locate(row, depth, k, M0)) *
                 load_integer(type.rhs, rhs, locate(column, depth, k, N0));
        ((uint32_t *)out)[at] = sum;
      } else {
        float sum = accumulate ? load_float(type.out, out, at) : 0;
        for (int depth = 0; depth < k * K0; depth++)
          sum = round_to(partial, sum + load_float(type.lhs, lhs, locate(row, depth, k, M0)) *
                                            load_float(type.rhs, rhs, locate(column, depth, k, N0)));
        store_float(type.out, out, at, sum);
      }
    }
  }
  return 0;
}
