"""The audition: which workflow can be trusted on this study."""
