# Each target is a small shared library with its tile compiled in. check.py loads it and compares it with NumPy.
# The flags come from the matrix and the C reads the header, so a stale code in the header fails the run.
format: 1

backends:
  command:
    settings:
      verdict: {passed: ^correct$, wrong: ^mismatch}
      # This, and not `sources`, tracks the header: the matrix must load before the header can be written.
      depfile: kernel.d
      # The sources, the depfile and the compiler are all that a build reads, so builds may be cached.
      reuse: true

rules:
  nibbles-fill-bytes:
    when: mmt4d_type.rhs == 'uint4'
    require: k0 % 2 == 0
    reason: Each row of a tile must start on a byte.

spaces:
  mmt4d:
    ops: [mmt4d]
    sources: [kernels/mmt4d.c, kernels/elements.h, check.py]
    params: {m0: [1, 4], n0: [2, 8], k0: [1, 2, 4]}
    rules: [nibbles-fill-bytes]
    derive:
      flags: >-
        mmt4d_type.code
        + (mmt4d_output.code if mmt4d_output == 'accumulate' else 0)
        + (mmt4d_rounding.code if mmt4d_rounding == 'skip_intermediate_roundings' else 0)
    problems:
      - sizes: {m: 3, n: 5, k: 7}
      # An empty sum takes one path for all floats and one for all integers.
      - sizes: {m: 1, n: 1, k: 0}
        when: mmt4d_type in ('f16f16f16', 's8s8s32')
    settings:
      build: [cc, -std=c11, -O1, -shared, -fPIC, -MMD, -o, "{out}/kernel.so", kernels/mmt4d.c, -lm,
              "-DM0={m0}", "-DN0={n0}", "-DK0={k0}"]
      run: ["{python}", check.py, "{out}/kernel.so", "{op}", "{flags}", "{m}", "{n}", "{k}", "{m0}", "{n0}", "{k0}",
            "{mmt4d_type.lhs}", "{mmt4d_type.rhs}", "{mmt4d_type.out}", "{mmt4d_output}", "{mmt4d_rounding}"]

  tiling:
    sources: [kernels/pack.c, check.py]
    params: {tile_rows: [2, 8], tile_columns: [3, 4]}
    problems:
      - sizes: {rows: 3 * tile_rows - 1, columns: 4 * tile_columns + 1}
      # With whole tiles there is no padding. That does not depend on the type.
      - sizes: {rows: tile_rows, columns: 2 * tile_columns}
        when: element_type == 'float32'
    settings:
      build: [cc, -std=c11, -O1, -shared, -fPIC, -MMD, -o, "{out}/kernel.so", kernels/pack.c,
              "-DTILE_ROWS={tile_rows}", "-DTILE_COLUMNS={tile_columns}"]
      run: ["{python}", check.py, "{out}/kernel.so", "{op}", "{flags}", "{rows}", "{columns}",
            "{tile_rows}", "{tile_columns}", "{element}", "{inner}", "{outer}"]
  pack:
    extends: tiling
    ops: [pack]
    define: {element_type: pack_type.element}
    derive:
      element: element_type
      inner: pack_inner
      outer: pack_outer
      flags: >-
        pack_type.code
        + (pack_inner.code if pack_inner == 'transpose_inner' else 0)
        + (pack_outer.code if pack_outer == 'transpose_outer' else 0)
  unpack:
    extends: tiling
    ops: [unpack]
    define: {element_type: unpack_type.element}
    derive:
      element: element_type
      inner: unpack_inner
      outer: unpack_outer
      flags: >-
        unpack_type.code
        + (unpack_inner.code if unpack_inner == 'transpose_inner' else 0)
        + (unpack_outer.code if unpack_outer == 'transpose_outer' else 0)

  query_tile_sizes:
    ops: [query_tile_sizes]
    sources: [kernels/query_tile_sizes.c, check.py]
    params: {vector_bytes: [16, 32, 64]}
    derive: {flags: role.code + operation.code}
    settings:
      build: [cc, -std=c11, -O1, -shared, -fPIC, -MMD, -o, "{out}/kernel.so", kernels/query_tile_sizes.c,
              "-DVECTOR_BYTES={vector_bytes}"]
      run: ["{python}", check.py, "{out}/kernel.so", "{op}", "{flags}", "{vector_bytes}", "{role}",
            "{operation.input}", "{operation.out}"]
