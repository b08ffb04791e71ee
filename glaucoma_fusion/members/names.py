"""The members that are more, or less, than a backbone. No NumPy."""

CLINICAL, DBN, GAN = "clinical", "dbn", "ssgan"
MEASURERS = (CLINICAL, DBN)  # those that read measurements, not pixels
