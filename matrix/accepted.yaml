# yaml-language-server: $schema=schema.json
# Warnings of `ck-matrix check` that have been looked at. One that no longer occurs is itself reported.
format: 1

accepted_warnings:
  - check: weights-sum
    reason: The published weights sum to 1.1875. They are kept as published, and normalised.
  - check: unweighted-op
    about: [streamk_gemm, multi_reduce2d, fmha]
    reason: The published table keeps these out of the daily run. The smoke tier covers them.
  - check: unknown-value
    about: reduction
    reason: Older CK configs name this stream-K strategy, and `--config` takes them as they are.
