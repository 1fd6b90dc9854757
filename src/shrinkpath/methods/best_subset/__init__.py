"""Best-subset search: by branch and bound, and by swaps past what that can prove."""
