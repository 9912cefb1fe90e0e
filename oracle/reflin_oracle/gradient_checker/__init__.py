"""Holds anyone's gradient of a linear model's loss to the exact one."""
