"""Aggregation kernels and encoders."""
