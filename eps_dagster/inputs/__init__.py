"""Read what a user names: study files, tables, question sets, models and Hub data."""
