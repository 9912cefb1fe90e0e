"""Separability, convergence bounds and the theorems behind the methods."""

from ._convergence import Bound, convergence_bound, joint_bound

__all__ = ["Bound", "convergence_bound", "joint_bound"]
