"""The Lipschitz lower bound against the threshold (Figure 18)."""
