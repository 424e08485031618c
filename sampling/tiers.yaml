# yaml-language-server: $schema=tiers.schema.json
format: 1

tiers:
  daily:
    method: weighted
    budget: {triton: 64, ck: 8000, ck-dispatcher: 500}  # targets for each gfx
  smoke: {method: each-cell}
  weekly: {method: all}
  pairwise: {method: covering, strength: 2}
  pr:
    method: changed
    budget: {triton: 64, ck: 500, ck-dispatcher: 64}
