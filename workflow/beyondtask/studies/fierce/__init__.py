"""Chapter 4: FIERCE, and what a network keeps of labels finer than those it trained on."""
