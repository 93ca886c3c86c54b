"""Blocks, datatypes and the sample clock."""
