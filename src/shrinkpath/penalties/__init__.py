"""The penalties that the working-set solver takes, a module each."""
