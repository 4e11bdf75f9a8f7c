"""Each generic page is a function that queries the snapshot for what its template shows."""
