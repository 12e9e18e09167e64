"""The search for witnesses. It may fail or be wrong: whatever it finds, the judge decides."""
