"""The viewer: a read-only web app on one run, live while it runs."""
