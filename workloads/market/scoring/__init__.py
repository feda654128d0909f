"""How good forecasts are: calibration, intervals and comparisons between arms."""
