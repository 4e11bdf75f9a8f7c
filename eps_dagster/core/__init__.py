"""What every study is made of: its kind, its graph of assets, and what is up to date."""
