"""Clusters, and the tables that describe them."""
