# One address for each run that goes on at the same time: its --metrics-port.
# Prometheus reads this file again when it changes.
- targets:
    - 127.0.0.1:9464
