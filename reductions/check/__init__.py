"""Tools that check a chain: `audit` tries to break its bound, and `proof` certifies it."""
