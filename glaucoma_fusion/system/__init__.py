"""What every layer needs from the machine: files, the cache, threads, devices and messages."""
