"""Learning from labels: the only writer of learned rows, and all that sets, certifies and audits the gate."""
