"""What the families of circle operators share."""
