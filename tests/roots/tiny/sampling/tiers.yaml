format: 1
tiers:
  daily: {budget: 12}
