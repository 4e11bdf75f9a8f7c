"""The teacher-forced margin: how a patch moves the likelihood of fixed B and A answers."""
