from scheduling.models.job import Job, Run
from scheduling.models.policy import CalendarDay, Policy, current_policy

__all__ = ["CalendarDay", "Job", "Policy", "Run", "current_policy"]
