/* The tile of an mmt4d operand, for vector registers of VECTOR_BYTES, which the build defines.
 * A result tile is six registers, one to a row, and a step along k takes 32 bits of each input. */

#include <stdint.h>

#include "exported_bits.h"

/* Returns 0, or 1 if the flags lack an operation or a role. */
int query_tile_sizes(uint32_t flags, int32_t tile[2]) {
  int input_bytes, out_bytes;
  switch (flags & IREE_UK_FLAG_QUERY_TILE_SIZES_OPERATION_MASK) {
    case IREE_UK_FLAG_QUERY_TILE_SIZES_OPERATION_MATMUL_F32F32F32: input_bytes = 4, out_bytes = 4; break;
    case IREE_UK_FLAG_QUERY_TILE_SIZES_OPERATION_MATMUL_I8I8I32: input_bytes = 1, out_bytes = 4; break;
    case IREE_UK_FLAG_QUERY_TILE_SIZES_OPERATION_MATMUL_F16F16F32:
    case IREE_UK_FLAG_QUERY_TILE_SIZES_OPERATION_MATMUL_BF16BF16F32: input_bytes = 2, out_bytes = 4; break;
    case IREE_UK_FLAG_QUERY_TILE_SIZES_OPERATION_MATMUL_F16F16F16:
    case IREE_UK_FLAG_QUERY_TILE_SIZES_OPERATION_MATMUL_BF16BF16BF16: input_bytes = 2, out_bytes = 2; break;
    default: return 1;
  }
  int m0 = 6, n0 = VECTOR_BYTES / out_bytes, k0 = 4 / input_bytes;
  switch (flags & IREE_UK_FLAG_QUERY_TILE_SIZES_OPERAND_ROLE_MASK) {
    case IREE_UK_FLAG_QUERY_TILE_SIZES_OPERAND_ROLE_LHS: tile[0] = m0, tile[1] = k0; return 0;
    case IREE_UK_FLAG_QUERY_TILE_SIZES_OPERAND_ROLE_RHS: tile[0] = n0, tile[1] = k0; return 0;
    case IREE_UK_FLAG_QUERY_TILE_SIZES_OPERAND_ROLE_RESULT: tile[0] = m0, tile[1] = n0; return 0;
    default: return 1;
  }
}
