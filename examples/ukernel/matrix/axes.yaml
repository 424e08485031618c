# Each op takes one word of flags: the codes of its cell's values, or-ed together. The names and numbers are
# those of IREE's microkernels. After an edit, export kernels/exported_bits.h again.
#
# A field of several bits is an axis with a mask. A single bit is an axis of two values, of which one has a code.
format: 1

axes:
  mmt4d_type:
    codes: {prefix: IREE_UK_FLAG_MMT4D_TYPE, mask: 0xFF, reserved: {NONE: 0x00, END: 0x09}}
    values:
      f32f32f32: {code: 0x01, lhs: float32, rhs: float32, out: float32}
      s8s8s32: {code: 0x02, lhs: int8, rhs: int8, out: int32}
      f16f16f32: {code: 0x03, lhs: float16, rhs: float16, out: float32}
      f16f16f16: {code: 0x04, lhs: float16, rhs: float16, out: float16}
      bf16bf16f32: {code: 0x05, lhs: bfloat16, rhs: bfloat16, out: float32}
      bf16bf16bf16: {code: 0x06, lhs: bfloat16, rhs: bfloat16, out: bfloat16}
      s16s16s32: {code: 0x07, lhs: int16, rhs: int16, out: int32}
      s16u4s32: {code: 0x08, lhs: int16, rhs: uint4, out: int32}
  mmt4d_output:
    codes: {prefix: IREE_UK_FLAG_MMT4D}
    values:
      overwrite:
      accumulate: {code: 0x100}
  mmt4d_rounding:
    codes: {prefix: IREE_UK_FLAG_MMT4D}
    values:
      round_each_step:
      skip_intermediate_roundings: {code: 0x400}

  pack_type:
    codes: {prefix: IREE_UK_FLAG_PACK_TYPE, mask: 0xFF, reserved: {NONE: 0x00}}
    values:
      f32f32: {code: 0x01, element: float32}
      i8i8: {code: 0x02, element: int8}
      i32i32: {code: 0x03, element: int32}
      f16f16: {code: 0x04, element: float16}
      bf16bf16: {code: 0x05, element: bfloat16}
  pack_inner:
    codes: {prefix: IREE_UK_FLAG_PACK}
    values:
      keep_inner:
      transpose_inner: {code: 0x100}
  pack_outer:
    codes: {prefix: IREE_UK_FLAG_PACK}
    values:
      keep_outer:
      transpose_outer: {code: 0x200}

  unpack_type:
    codes: {prefix: IREE_UK_FLAG_UNPACK_TYPE, mask: 0xFF, reserved: {NONE: 0x00, RESERVED_I8I8: 0x02}}
    values:
      f32f32: {code: 0x01, element: float32}
      i32i32: {code: 0x03, element: int32}
      f16f16: {code: 0x04, element: float16}
      bf16bf16: {code: 0x05, element: bfloat16}
  unpack_inner:
    codes: {prefix: IREE_UK_FLAG_UNPACK}
    values:
      keep_inner:
      transpose_inner: {code: 0x100}
  unpack_outer:
    codes: {prefix: IREE_UK_FLAG_UNPACK}
    values:
      keep_outer:
      transpose_outer: {code: 0x200}

  role:
    codes: {prefix: IREE_UK_FLAG_QUERY_TILE_SIZES_OPERAND_ROLE, mask: 0xFF, reserved: {NONE: 0x00}}
    values:
      lhs: {code: 0x01}
      rhs: {code: 0x02}
      result: {code: 0x03}
  operation:
    codes: {prefix: IREE_UK_FLAG_QUERY_TILE_SIZES_OPERATION, mask: 0xFF00, reserved: {NONE: 0x0000}}
    values:
      matmul_f32f32f32: {code: 0x0100, input: float32, out: float32}
      matmul_i8i8i32: {code: 0x0200, input: int8, out: int32}
      matmul_f16f16f32: {code: 0x0300, input: float16, out: float32}
      matmul_f16f16f16: {code: 0x0400, input: float16, out: float16}
      matmul_bf16bf16f32: {code: 0x0500, input: bfloat16, out: float32}
      matmul_bf16bf16bf16: {code: 0x0600, input: bfloat16, out: bfloat16}
