# Which forms of c += a . b exist, and on which GPUs.
format: 1

axes:
  dtype:
    # `lanes` is how many elements one dot instruction takes from each operand; 0 where there is none.
    values:
      fp32: {type: float32, accumulator: float32, lanes: 0}
      bf16: {type: bfloat16, accumulator: float32, lanes: 0}
      fp16: {type: float16, accumulator: float32, lanes: 2}
      int8: {type: int8, accumulator: int32, lanes: 4}
  width:
    values:
      x1: {elements: 1}
      x2: {elements: 2}
      x4: {elements: 4}
      x8: {elements: 8}
      x16: {elements: 16}
  gfx:
    # A GPU that lacks a dot instruction says `none`, and falls back to one element at a time.
    device: true
    values:
      gfx90a: {label: 90a, wave_size: 64, lds_bytes: 65536, dot2: v_dot2_f32_f16, dot4: v_dot4_i32_i8}
      gfx942: {label: 942, wave_size: 64, lds_bytes: 65536, dot2: v_dot2_f32_f16, dot4: v_dot4_i32_i8}
      gfx950: {label: 950, wave_size: 64, lds_bytes: 163840, dot2: v_dot2_f32_f16, dot4: v_dot4_i32_i8}
      gfx1201: {label: 1201, wave_size: 32, lds_bytes: 65536, dot2: v_dot2_f32_f16, dot4: v_dot4_i32_iu8}

# A row for each type, because each has widths of its own.
ops:
  inner_product_fp32:
    dtype: [fp32]
    width: [x1, x2, x4]
    gfx: &every_gfx [gfx90a, gfx942, gfx950, gfx1201]
  inner_product_bf16:
    dtype: [bf16]
    width: [x1]
    gfx: *every_gfx
    notes: [1]
  inner_product_fp16:
    dtype: [fp16]
    width: [x1, x2, x4, x8]
    gfx: *every_gfx
    notes: [2]
  inner_product_int8:
    dtype: [int8]
    width: [x1, x2, x4, x8, x16]
    gfx: *every_gfx
    notes: [3, 4]

notes:
  1:
    text: Both inputs are widened to fp32 and go through the fp32 fused multiply-add.
  2:
    text: A single element cannot fill a dot2, so x1 falls back to a fused multiply-add.
  3:
    text: One or two elements cannot fill a dot4, so x1 and x2 fall back to a 24-bit integer multiply for each.
  4:
    text: gfx1201 has no signed dot4 as such. It falls back to the mixed-sign one, with both inputs marked as signed.
