format: 1

tiers:
  daily: {budget: 8}  # targets a day
