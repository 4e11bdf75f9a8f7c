"""The teacher-forced margin measures how a patch moves the likelihood of fixed B and A answers."""
