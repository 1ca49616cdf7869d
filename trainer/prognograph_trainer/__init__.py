"""Training: from a cohort to a bundle. Start at `cohort.build_cohort` and `pipeline.train`."""
