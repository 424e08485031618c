# yaml-language-server: $schema=schema.json
# The rows of the table. Each list holds what CK Tile implements; `unsupported`, `supported: false`
# and the footnotes in notes.yaml say which of those cells the tile engine leaves out.
format: 1

ops:
  gemm_universal:
    family: GEMM
    engine: gemm_universal/
    example: 03_gemm/
    dtype: [fp16, fp8, bf16, bf8, int8]
    layout: [rcr, rrr, ccr, crr]
    gfx: [gfx90a, gfx942, gfx950, gfx1201]
    notes: [1, 2]

  gemm_multi_d:
    family: GEMM
    engine: gemm_multi_d/
    example: 19_gemm_multi_d/
    dtype: [fp16]
    layout: [rcr, rrr, ccr, crr]
    gfx: [gfx90a, gfx942, gfx950, gfx1201]
    unsupported: {gfx: gfx1201}
    notes: [3]

  gemm_preshuffle:
    family: GEMM
    engine: gemm_preshuffle/
    dtype: [fp16, fp8, bf16, bf8]
    layout: [rcr]
    gfx: [gfx90a, gfx942, gfx950, gfx1201]
    unsupported: {gfx: gfx1201}
    notes: [4]

  streamk_gemm:
    family: GEMM
    aliases: [gemm_streamk]
    engine: gemm_streamk/
    example: 40_streamk_gemm/
    dtype: [fp16, fp8, bf16, bf8]
    layout: [rcr, rrr, ccr, crr]
    gfx: [gfx90a, gfx942, gfx950, gfx1201]
    notes: [5, 6, 7]

  batched_gemm:
    family: GEMM
    engine: batched_gemm/
    example: 16_batched_gemm/
    dtype: [fp16]
    layout: [rcr]
    gfx: [gfx90a, gfx942, gfx950, gfx1201]
    notes: [11]

  batched_contraction:
    family: GEMM
    example: 41_batched_contraction/
    dtype: [fp16]
    layout: [rcr]
    gfx: [gfx90a, gfx942, gfx950, gfx1201]
    unsupported: {gfx: gfx1201}

  block_scale_gemm/gemm_rowcolquant:
    family: GEMM
    engine: block_scale_gemm/gemm_rowcolquant/
    example: 38_block_scale_gemm/
    dtype: [fp8, bf8]
    layout: [rcr]
    gfx: [gfx90a, gfx942, gfx950, gfx1201]
    notes: [9]

  block_scale_gemm/gemm_tensor_quant:
    family: GEMM
    engine: block_scale_gemm/gemm_tensor_quant/
    example: 38_block_scale_gemm/
    dtype: [fp8, bf8]
    layout: [rcr, rrr, ccr, crr]
    gfx: [gfx90a, gfx942, gfx950, gfx1201]
    notes: [9]

  flatmm:
    family: GEMM
    example: 18_flatmm/
    dtype: [fp16, fp8, bf16, bf8, fp4, fp6]
    layout: [rcr]
    gfx: [gfx90a, gfx942, gfx950, gfx1201]
    supported: false

  gemm_multi_abd:
    family: GEMM
    example: 22_gemm_multi_abd/
    dtype: [fp16]
    layout: [rcr]
    gfx: [gfx90a, gfx942, gfx950, gfx1201]

  gemm_quant:
    family: GEMM
    dtype: [fp8, bf8]
    layout: [rcr]
    gfx: [gfx90a, gfx942, gfx950, gfx1201]
    supported: false

  block_scale_gemm/gemm_aquant:
    family: GEMM
    engine: block_scale_gemm/gemm_aquant/
    example: 38_block_scale_gemm/
    dtype: [fp8, bf8]
    layout: [rcr]
    gfx: [gfx90a, gfx942, gfx950, gfx1201]
    unsupported: {gfx: [gfx90a, gfx1201]}

  block_scale_gemm/gemm_bquant:
    family: GEMM
    engine: block_scale_gemm/gemm_bquant/
    example: 38_block_scale_gemm/
    dtype: [fp8, bf8]
    layout: [rcr, rrr, ccr, crr]
    gfx: [gfx90a, gfx942, gfx950, gfx1201]
    unsupported: {gfx: gfx1201}

  block_scale_gemm/gemm_abquant:
    family: GEMM
    engine: block_scale_gemm/gemm_abquant/
    example: 38_block_scale_gemm/
    dtype: [fp8, bf8]
    layout: [rcr, rrr, ccr, crr]
    gfx: [gfx90a, gfx942, gfx950, gfx1201]
    unsupported: {gfx: [gfx90a, gfx1201]}

  grouped_gemm:
    family: GEMM
    engine: grouped_gemm/
    example: 17_grouped_gemm/
    dtype: [fp16, fp8]
    layout: [rcr, rrr, ccr, crr]
    gfx: [gfx90a, gfx942, gfx950, gfx1201]
    notes: [10]

  grouped_gemm_quant/grouped_gemm_rowcolquant:
    family: GEMM
    engine: grouped_gemm_quant/grouped_gemm_rowcolquant/
    dtype: [fp8, bf8]
    layout: [rcr]
    gfx: [gfx942, gfx950, gfx1201]

  grouped_gemm_quant/grouped_gemm_tensorquant:
    family: GEMM
    engine: grouped_gemm_quant/grouped_gemm_tensorquant/
    dtype: [fp8, bf8]
    layout: [rcr]
    gfx: [gfx942, gfx950, gfx1201]

  mx_gemm:
    family: GEMM
    engine: gemm/mx_gemm/
    dtype: [fp8, fp4]
    layout: [rcr]
    gfx: [gfx942, gfx950, gfx1201]
    attributes:
      dtype:
        fp4: {a: fp4, b: fp4, c: fp16}
    notes: [12]

  multi_reduce2d:
    family: Reduce
    engine: reduce/
    example: 05_reduce/
    dtype: [fp16, bf16]
    gfx: [gfx90a, gfx942, gfx950, gfx1201]
    unsupported: {gfx: [gfx90a, gfx1201]}
    notes: [8]

  reduce2d:
    family: Reduce
    example: 05_reduce/
    dtype: [fp16, bf16]
    gfx: [gfx90a, gfx942, gfx950, gfx1201]
    supported: false

  fmha:
    family: Attention
    engine: fmha/
    example: 01_fmha/
    dtype: [fp16, fp8, bf16, bf8]
    gfx: [gfx90a, gfx942, gfx950, gfx1201]
    unsupported: [{dtype: bf8}, {gfx: gfx1201}]

  sparse_attn:
    family: Attention
    example: 50_sparse_attn/
    dtype: [fp16, bf16]
    gfx: [gfx90a, gfx942, gfx950, gfx1201]
    supported: false

  softmax:
    family: Activation
    dtype: [fp16, bf16]
    gfx: [gfx90a, gfx942, gfx950, gfx1201]
    supported: false

  topk_softmax:
    family: Activation
    example: 09_topk_softmax/
    dtype: [fp16, bf16]
    gfx: [gfx90a, gfx942, gfx950, gfx1201]
    supported: false

  grouped_conv:
    family: Conv
    example: 20_grouped_convolution/
    dtype: [fp16, bf16]
    gfx: [gfx90a, gfx942, gfx950, gfx1201]
    supported: false

  batched_transpose:
    family: Data Move
    example: 35_batched_transpose/
    dtype: [fp16, fp8, bf16]
    gfx: [gfx90a, gfx942, gfx950, gfx1201]
    supported: false

  image_to_column:
    family: Data Move
    example: 04_img2col/
    dtype: [fp16, bf16]
    gfx: [gfx90a, gfx942, gfx950, gfx1201]
    supported: false

  permute:
    family: Data Move
    example: 06_permute/
    dtype: [fp16, fp8]
    gfx: [gfx90a, gfx942, gfx950, gfx1201]
    supported: false

  elementwise:
    family: Elementwise
    example: 21_elementwise/
    dtype: [fp16, bf16]
    gfx: [gfx90a, gfx942, gfx950, gfx1201]
    supported: false

  fused_moe:
    family: MoE
    example: 15_fused_moe/
    dtype: [fp16, bf16]
    gfx: [gfx90a, gfx942, gfx950, gfx1201]
    supported: false

  add_rmsnorm2d_rdquant:
    family: Norm
    example: 11_add_rmsnorm2d_rdquant/
    dtype: [fp16, bf16]
    gfx: [gfx90a, gfx942, gfx950, gfx1201]
    supported: false

  layernorm2d:
    family: Norm
    example: 02_layernorm2d/
    dtype: [fp16, bf16]
    gfx: [gfx90a, gfx942, gfx950, gfx1201]
    supported: false

  norm_reduce:
    family: Norm
    dtype: [fp16, bf16]
    gfx: [gfx90a, gfx942, gfx950, gfx1201]
    supported: false

  rmsnorm2d:
    family: Norm
    example: 10_rmsnorm2d/
    dtype: [fp16, bf16]
    gfx: [gfx90a, gfx942, gfx950, gfx1201]
    supported: false

  pooling:
    family: Pooling
    example: 36_pooling/
    dtype: [fp16]
    gfx: [gfx90a, gfx942, gfx950, gfx1201]
    supported: false

  smoothquant:
    family: Quant
    example: 12_smoothquant/
    dtype: [fp16, bf16]
    gfx: [gfx90a, gfx942, gfx950, gfx1201]
    supported: false
