"""Many flights of many vehicles, judged once each and shown together."""
