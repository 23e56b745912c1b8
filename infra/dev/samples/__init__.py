"""The scenarios behind the stored samples, and the choice among the states that they write."""
