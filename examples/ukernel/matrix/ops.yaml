format: 1

ops:
  mmt4d:
    mmt4d_type: [f32f32f32, s8s8s32, f16f16f32, f16f16f16, bf16bf16f32, bf16bf16bf16, s16s16s32, s16u4s32]
    mmt4d_output: [overwrite, accumulate]
    mmt4d_rounding: [round_each_step, skip_intermediate_roundings]
    notes: [1, 2]
  pack:
    pack_type: [f32f32, i8i8, i32i32, f16f16, bf16bf16]
    pack_inner: [keep_inner, transpose_inner]
    pack_outer: [keep_outer, transpose_outer]
  unpack:
    unpack_type: [f32f32, i32i32, f16f16, bf16bf16]
    unpack_inner: [keep_inner, transpose_inner]
    unpack_outer: [keep_outer, transpose_outer]
    notes: [3]
  query_tile_sizes:
    role: [lhs, rhs, result]
    operation:
      - matmul_f32f32f32
      - matmul_i8i8i32
      - matmul_f16f16f32
      - matmul_f16f16f16
      - matmul_bf16bf16f32
      - matmul_bf16bf16bf16
    notes: [4]

notes:
  1:
    text: >-
      Skipping roundings matters only to a 16-bit output, whose sums then stay in float32 until the end.
      The other types accept the flag and give the same result.
  2:
    text: The right-hand side of s16u4s32 holds two elements in a byte, the first in the low half.
  3:
    text: There is no i8i8. Its code in pack, 0x02, is reserved here, so that the two ops keep one numbering.
  4:
    text: s16s16s32 and s16u4s32 have no operation code, so their tiles cannot be asked for.

page:
  tables:
    mmt4d: {ops: [mmt4d], axes: [mmt4d_type, mmt4d_output, mmt4d_rounding]}
    pack: {ops: [pack], axes: [pack_type, pack_inner, pack_outer]}
    unpack: {ops: [unpack], axes: [unpack_type, unpack_inner, unpack_outer]}
    query_tile_sizes: {ops: [query_tile_sizes], axes: [role, operation]}
