"""MarketBench: an agent forecasts its own success and cost, then attempts the task."""
