# yaml-language-server: $schema=schema.json
# What the library supports. Every YAML file below matrix/ is read, so split this one as it grows.
format: 1

# The columns of the table. Give the axis that names your hardware `device: true`.
axes:
  dtype:
    values:
      fp16: {bytes: 2}
      fp32: {bytes: 4}
      fp64: {bytes: 8}

# The rows. Each list holds what is implemented.
ops:
  sum:
    dtype: [fp16, fp32, fp64]
  dot:
    dtype: [fp16, fp32, fp64]
    notes: [1]

# A footnote both explains cells and decides them.
notes:
  1:
    text: Products of large inputs overflow fp16.
    unsupported: {dtype: fp16}
