"""AtariARI's linear probes of RAM."""
