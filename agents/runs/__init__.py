"""What the runs of all learners share: settings, history, validation, folder and curves."""
