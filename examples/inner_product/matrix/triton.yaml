# How each form is built and run, and what its machine code must show.
format: 1

backends:
  triton: {build_timeout: 60, run_timeout: 30}

define:
  offered: gfx.dot2 if dtype.lanes == 2 else gfx.dot4 if dtype.lanes == 4 else 'none'
  instruction: offered if width.elements >= dtype.lanes else 'none'

spaces:
  inner_product:
    ops: [inner_product_fp32, inner_product_bf16, inner_product_fp16, inner_product_int8]
    sources: [kernels/inner_product.py]
    settings: {kernel: "kernels/inner_product.py:trial"}
    params:
      num_warps: [1, 4]
    derive:
      lanes: 1 if instruction == 'none' else dtype.lanes
      threads: num_warps * gfx.wave_size
    problems:
      - sizes: {count: 3 * num_warps * gfx.wave_size - 5}
      - sizes: {count: 1}
    expect:
      fma:
        when: instruction == 'none' and dtype.accumulator == 'float32'
        contains: '\bv_(dual_|pk_)?(fmac?|fma_mix)_f32'
        lacks: '\bv_(dual_|pk_)?(mul|add)_f(16|32)'
        reason: Each product must be added in the same instruction, with one rounding.
      integer-multiply:
        when: instruction == 'none' and dtype.accumulator == 'int32'
        contains: '\bv_(mad|mul)_i32_i24'
        reason: Without a dot4, bytes take the 24-bit multiply, which the compiler may or may not fuse with the add.
      dot2:
        when: instruction == 'v_dot2_f32_f16'
        contains: '\bv_dot2c?_f32_f16'
        lacks: '\bv_(dual_|pk_)?(fma|mul|add)\w*_f(16|32)'
        reason: This GPU multiplies and adds a pair of fp16 elements in one instruction.
      dot4:
        when: instruction == 'v_dot4_i32_i8'
        contains: '\bv_dot4c?_i32_i8'
        lacks: &loose_products '\bv_(pk_)?(mad|mul)_(lo_)?([iu]16|[iu]32_[iu]24)'
        reason: This GPU multiplies and adds four bytes in one instruction.
      signed-dot4:
        when: instruction == 'v_dot4_i32_iu8'
        contains: '\bv_dot4_i32_iu8 .* neg_lo:\[1,1,0\]'
        lacks: *loose_products
        reason: This GPU multiplies and adds four bytes in one instruction, which must be told that they are signed.
      no-spills: {max_spills: 0, reason: A thread holds two short vectors and one sum.}
