"""What each runtime lacks, refuses or gets wrong."""
