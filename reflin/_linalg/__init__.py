"""Centring, scatter and factorisation: what least squares, Ho-Kashyap and Fisher share."""
