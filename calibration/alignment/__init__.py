"""A recording's clocks and drift, for `edge-sa align`."""
