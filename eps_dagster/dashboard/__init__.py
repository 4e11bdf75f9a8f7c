"""One renderer makes a study's pages, which `eps ui` serves and `eps report` writes."""
