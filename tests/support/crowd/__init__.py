"""Many callers at once, each with tokens and private data of their own, and a check of what each saw and wrote."""
