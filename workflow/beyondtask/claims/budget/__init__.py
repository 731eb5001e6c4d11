"""Spend hours on the runs that settle the most claims."""
