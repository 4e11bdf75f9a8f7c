"""A coupling study's figures. Only `specs` can be imported without Matplotlib."""
