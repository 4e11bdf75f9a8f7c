"""What every kind's results share: figures, numbers as text, and comparisons of studies."""
