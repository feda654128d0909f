"""What the cluster runs: the benchmarks and the agent that plays them."""
