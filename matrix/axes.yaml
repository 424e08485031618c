# yaml-language-server: $schema=schema.json
# The columns of the table. Rules read an attribute as, say, `gfx.lds_bytes`.
format: 1

axes:
  dtype:
    # `bytes` is the size of one input element; a, b, acc and c are the types of the operands.
    values:
      fp16: {bytes: 2, a: fp16, b: fp16, acc: fp32, c: fp16}
      fp8: {bytes: 1, a: fp8, b: fp8, acc: fp32, c: fp16}
      bf16: {bytes: 2, a: bf16, b: bf16, acc: fp32, c: bf16}
      bf8: {bytes: 1, a: bf8, b: bf8, acc: fp32, c: fp16}
      int8: {bytes: 1, a: int8, b: int8, acc: int32, c: int32}
      fp4: {bytes: 0.5, a: fp16 or bf16, b: fp4, acc: fp32, c: fp16 or bf16}
      fp6: {bytes: 0.75, a: fp6, b: fp6, acc: fp32, c: fp32}

  layout:
    # CK adds a fourth letter, always r, for the D tensors of gemm_multi_d and gemm_multi_abd.
    values:
      rcr: {a: row, b: column, c: row, aliases: [rcrr]}
      rrr: {a: row, b: row, c: row, aliases: [rrrr]}
      ccr: {a: column, b: column, c: row, aliases: [ccrr]}
      crr: {a: column, b: row, c: row, aliases: [crrr]}

  gfx:
    device: true
    values:
      gfx90a: {label: 90a, wave_size: 64, lds_bytes: 65536}
      gfx942: {label: 942, wave_size: 64, lds_bytes: 65536}
      gfx950: {label: 950, wave_size: 64, lds_bytes: 163840}
      gfx1201: {label: 1201, wave_size: 32, lds_bytes: 65536}
