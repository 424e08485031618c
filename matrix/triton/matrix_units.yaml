# yaml-language-server: $schema=../schema.json
# What all kernels that use matrix instructions share: the rules on their tiles, and the evidence that
# their machine code must give.
format: 1

define:
  # The type in which operands reach the matrix instruction.
  triton_mma_type: dtype.a if gfx.fp8_mma or dtype.bytes > 1 else 'fp16'
  # Eight waves of 64 lanes put two on each SIMD, and so halve a lane's registers.
  triton_registers: min(gfx.vgprs, 256) if triton_threads > 256 else gfx.vgprs
  triton_accumulators: block_m * block_n / triton_threads
  triton_most_accumulators: 16 if padding == 'element' else triton_registers / 8
  # The operand elements that a workgroup loads in one step of its main loop.
  triton_step_elements: (block_m + block_n) * block_k
  triton_loads: triton_step_elements / triton_threads
  # A register holds one element that is loaded alone, or four bytes of a vector.
  # Emulated fp8 is held twice, as loaded and as fp16.
  triton_most_loads: >-
    (16 if triton_registers < 512 else 24) if padding == 'element'
    else triton_registers / 4 if triton_mma_type in ('fp8', 'bf8')
    else triton_registers / 8 if dtype.bytes == 2
    else 32
  triton_buffers: num_stages if gfx.direct_lds else max(num_stages - 1, 1)
  triton_lds_bytes: triton_buffers * triton_step_elements * dtype.bytes

rules:
  triton-instruction-exists:
    require: mma_size <= gfx.widest_mma
    reason: The GPU has no matrix instruction of this size.
  triton-waves-have-work:
    require: block_m * block_n >= num_warps * mma_size * mma_size
    reason: Each wave needs at least one matrix instruction's worth of the tile.
  triton-accumulators-fit:
    require: triton_accumulators <= triton_most_accumulators
    reason: More accumulators to a lane would spill.
  triton-loads-fit:
    require: triton_loads <= triton_most_loads
    reason: More operands in flight to a lane would spill, and take seconds to compile.
  triton-stages-fit-lds:
    require: triton_lds_bytes <= gfx.lds_bytes
    reason: The operand tiles of all pipeline stages must fit in LDS.

spaces:
  triton_matrix_units:
    extends: triton_base
    params:
      num_warps: [2, 4, 8]
      num_stages: [1, 2, 3]
      mma_size: [16, 32]
    rules:
      - triton-instruction-exists
      - triton-waves-have-work
      - triton-accumulators-fit
      - triton-loads-fit
      - triton-stages-fit-lds
    expect:
      mfma-16:
        when: gfx.mma == 'mfma' and mma_size == 16
        contains: 'v_mfma_\w*f32_16x16x'
        reason: The product must use the 16x16 matrix instruction that the target asks for.
      mfma-32:
        when: gfx.mma == 'mfma' and mma_size == 32
        contains: 'v_mfma_\w*f32_32x32x'
        reason: The product must use the 32x32 matrix instruction that the target asks for.
      wmma:
        when: gfx.mma == 'wmma'
        contains: 'v_wmma_f32_16x16x'
        reason: The product must use a matrix instruction, not scalar arithmetic.
      fp16-operands:
        when: triton_mma_type == 'fp16'
        contains: 'v_(mfma|wmma)_f32_[0-9x]+_?f16'
        reason: Operands are fp16, or 8-bit floats that this GPU emulates through fp16.
      bf16-operands:
        when: triton_mma_type == 'bf16'
        contains: 'v_(mfma|wmma)_f32_[0-9x]+_?bf16'
        reason: Operands are bf16, or are decoded to it in software.
      native-fp8:
        when: triton_mma_type == 'fp8'
        contains: 'v_(mfma|wmma)_\w+_(fp8_fp8|f8f6f4)'
        lacks: 'v_(mfma|wmma)_f32_[0-9x]+_?b?f16'
        reason: This GPU multiplies fp8 natively, so a detour through 16 bits is a silent fall-back.
      native-bf8:
        when: triton_mma_type == 'bf8'
        contains: 'v_(mfma|wmma)_\w+_(bf8_bf8|f8f6f4)'
        lacks: 'v_(mfma|wmma)_f32_[0-9x]+_?b?f16'
        reason: This GPU multiplies bf8 natively, so a detour through 16 bits is a silent fall-back.
