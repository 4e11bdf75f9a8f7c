"""Map shift: does a map from context states to answer states predict a patch's effect?"""
