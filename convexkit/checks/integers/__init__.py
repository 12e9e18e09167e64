"""Integer points. `judge` and `knapsack` decide from witnesses; `search` and `trees` find them."""
