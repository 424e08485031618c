/* Between a row-major matrix and its tiles of TILE_ROWS by TILE_COLUMNS, which the build defines.
 * Both functions return 0, or 1 if the flags name no type. */

#include <stdint.h>
#include <string.h>

#include "exported_bits.h"

typedef struct {
  int down, across; /* in tiles */
  int transpose_inner, transpose_outer;
} grid;

static grid cover(int rows, int columns, int transpose_inner, int transpose_outer) {
  return (grid){(rows + TILE_ROWS - 1) / TILE_ROWS, (columns + TILE_COLUMNS - 1) / TILE_COLUMNS,
                transpose_inner, transpose_outer};
}

/* Where an element of the matrix lies among the tiles. */
static int locate(grid tiles, int row, int column) {
  int y = row / TILE_ROWS, x = column / TILE_COLUMNS, i = row % TILE_ROWS, j = column % TILE_COLUMNS;
  int tile = tiles.transpose_outer ? x * tiles.down + y : y * tiles.across + x;
  int within = tiles.transpose_inner ? j * TILE_ROWS + i : i * TILE_COLUMNS + j;
  return tile * TILE_ROWS * TILE_COLUMNS + within;
}

int pack(uint32_t flags, const char *matrix, char *packed, int rows, int columns, const char *padding) {
  int size;
  switch (flags & IREE_UK_FLAG_PACK_TYPE_MASK) {
    case IREE_UK_FLAG_PACK_TYPE_I8I8: size = 1; break;
    case IREE_UK_FLAG_PACK_TYPE_F16F16:
    case IREE_UK_FLAG_PACK_TYPE_BF16BF16: size = 2; break;
    case IREE_UK_FLAG_PACK_TYPE_F32F32:
    case IREE_UK_FLAG_PACK_TYPE_I32I32: size = 4; break;
    default: return 1;
  }
  grid tiles = cover(rows, columns, flags & IREE_UK_FLAG_PACK_TRANSPOSE_INNER,
                     flags & IREE_UK_FLAG_PACK_TRANSPOSE_OUTER);
  for (int row = 0; row < tiles.down * TILE_ROWS; row++)
    for (int column = 0; column < tiles.across * TILE_COLUMNS; column++)
      memcpy(packed + size * locate(tiles, row, column),
             row < rows && column < columns ? matrix + size * (row * columns + column) : padding, size);
  return 0;
}

int unpack(uint32_t flags, const char *packed, char *matrix, int rows, int columns) {
  int size;
  switch (flags & IREE_UK_FLAG_UNPACK_TYPE_MASK) {
    case IREE_UK_FLAG_UNPACK_TYPE_F16F16:
    case IREE_UK_FLAG_UNPACK_TYPE_BF16BF16: size = 2; break;
    case IREE_UK_FLAG_UNPACK_TYPE_F32F32:
    case IREE_UK_FLAG_UNPACK_TYPE_I32I32: size = 4; break;
    default: return 1;
  }
  grid tiles = cover(rows, columns, flags & IREE_UK_FLAG_UNPACK_TRANSPOSE_INNER,
                     flags & IREE_UK_FLAG_UNPACK_TRANSPOSE_OUTER);
  for (int row = 0; row < rows; row++)
    for (int column = 0; column < columns; column++)
      memcpy(matrix + size * (row * columns + column), packed + size * locate(tiles, row, column), size);
  return 0;
}
