"""The parts from which the baseline, the mechanism policies and the experts are put together."""
