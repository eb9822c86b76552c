"""Reports as single HTML files. Workstation code, imported only when one is asked for."""
