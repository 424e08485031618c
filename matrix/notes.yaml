# yaml-language-server: $schema=schema.json
# The footnotes. A constraint that names no op holds for the ops that cite the note.
format: 1

notes:
  1:
    text: A default build has fp16 and fp8 alone; bf16 and bf8 have to be asked for.
    when: {dtype: [bf16, bf8]}
    needs: {GEMM_UNIVERSAL_DATATYPE: "fp16;fp8;bf16;bf8"}
  2:
    text: The kernel multiplies int8 into int32, but no engine config exists for that.
    unsupported: {dtype: int8}
  3:
    text: The kernel is written for any type. The engine has configs for fp16 and no other.
    only: {dtype: fp16}
  4:
    text: B is reordered ahead of time in a way that fits the rcr layout and no other.
    only: {layout: rcr}
  5:
    text: The kernel takes bf16 and bf8, but the engine ships no tile config for either.
    unsupported: {dtype: [bf16, bf8]}
  6:
    text: A default build has rcr alone; the other three layouts have to be asked for.
    when: {layout: [rrr, ccr, crr]}
    needs: {GEMM_STREAMK_LAYOUT: "rcr;rrr;ccr;crr"}
  7:
    text: Nothing in the kernel rules out gfx950 or gfx1201. They stay off until someone has validated them.
    unsupported: {gfx: [gfx950, gfx1201]}
  8:
    text: The example also reads bf16, which the engine has no config for. The kernel finds the wave size when it runs.
    unsupported: {dtype: bf16}
  9:
    text: These ops scale fp8 or bf8 inputs, in rcr alone. Nobody has validated the row-and-column form on gfx90a.
    only: {dtype: [fp8, bf8], layout: rcr}
    unsupported: {op: gemm_rowcolquant, gfx: gfx90a}
  10:
    text: The engine builds fp16 and fp8, in any layout, for gfx942, gfx950 and gfx1201 (as gfx12-generic).
    only: {dtype: [fp16, fp8], gfx: [gfx942, gfx950, gfx1201]}
  11:
    text: The engine builds one form, fp16 in rcr, for gfx90a, gfx942, gfx950 and gfx1201.
    only: {dtype: fp16, layout: rcr, gfx: [gfx90a, gfx942, gfx950, gfx1201]}
  12:
    text: Both inputs are microscaled fp4 or fp8, in rcr. Validation covers gfx942 and gfx950 and stops there.
    only: {dtype: [fp4, fp8], layout: rcr, gfx: [gfx942, gfx950]}
