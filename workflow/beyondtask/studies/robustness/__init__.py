"""Beyond the thesis: do its methods hold up, and do simpler tools do as well?"""
