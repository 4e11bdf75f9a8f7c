"""Every kind's results share these figures, number formats and comparisons of studies."""
