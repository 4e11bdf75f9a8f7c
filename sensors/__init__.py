"""These sensors carry a study on when something it waited for has happened."""
