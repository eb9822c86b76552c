"""Running headless under systemd: its files, the installed bundles, and the health checks."""
