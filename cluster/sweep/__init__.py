"""The sweep file: reading it, planning its trials, and estimating their cost."""
