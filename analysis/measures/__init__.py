"""How units relate to factors, to RAM and to the gates: functions on arrays.

A target (a factor or a RAM byte) is NaN while its object is absent, and those rows are left out for
that target alone. Whatever is constant scores 0.
"""

from analysis.measures.binned import information, predictability
from analysis.measures.correlations import (
    STRONG,
    best_units,
    correlation,
    interval,
    merit,
    partial,
    spearman,
)
from analysis.measures.variables import Rows, Scores, Variables, standardise, varies

__all__ = [
    "STRONG",
    "Rows",
    "Scores",
    "Variables",
    "best_units",
    "correlation",
    "information",
    "interval",
    "merit",
    "partial",
    "predictability",
    "spearman",
    "standardise",
    "varies",
]
