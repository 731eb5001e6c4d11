"""What the formats share: finding files, and decoding images and tables."""
