"""Each module here declares the graph of one kind of study, asset by asset."""
