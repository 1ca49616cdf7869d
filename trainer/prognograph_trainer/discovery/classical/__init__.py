"""PC, GES, hill climbing and MMHC, and the tests and scores that they read."""
