"""Pointer analysis from Python. It needs no store and no service."""

from workers.pointsto.analysis import Analysis, Options, analyse

__all__ = ["Analysis", "Options", "analyse"]
