"""A function for each page: it queries the snapshot, and gives its template what to show."""
