"""One study beside another: whether its effects transfer, and whether two judges agree."""
