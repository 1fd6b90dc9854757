"""Words, tables, plots and the page, all drawn from results."""
