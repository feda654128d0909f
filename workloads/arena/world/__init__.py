"""The simulated market: plain deterministic code, one module for each mechanism."""
