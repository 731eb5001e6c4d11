"""Table 8: which training criterion gives the features that transfer best."""
