# A user's own Triton kernel, on axes that are not CK's.
format: 1

axes:
  number:
    values:
      single: {stored: float32, wide: float32}
      brain: {stored: bfloat16, wide: float32}
      byte: {stored: int8, wide: int32}
      quarter: {stored: float8_e4m3fnuz, wide: float32}
  chip:
    device: true
    values:
      gfx942: {wave_size: 64, lds_bytes: 65536}

ops:
  squares:
    family: Reduce
    number: [single, brain, byte, quarter]
    chip: [gfx942]

backends:
  triton: {default: true}

spaces:
  squares:
    backend: triton
    ops: [squares]
    sources: [custom/squares.py]
    settings: {kernel: "custom/squares.py:trial"}
    params:
      width: [64]
    problems:
      - sizes: {rows: 3, columns: width - 1}
