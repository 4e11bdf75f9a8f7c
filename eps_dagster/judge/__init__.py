"""Rubrics, and the judges that score a response against one."""
