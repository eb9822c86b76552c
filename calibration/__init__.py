"""Fitting to one vehicle: encoders, vocabularies, alarm limits and evaluation."""
