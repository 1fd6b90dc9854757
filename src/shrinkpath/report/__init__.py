"""Plots and the HTML report, drawn from results."""
