"""Airflow's simple auth manager, with a user who may see only the DAG named `plain`."""

from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager


class PerDagAuthManager(SimpleAuthManager):
    def is_authorized_dag(self, *, user, details=None, **rest):
        if user.username == "outsider" and details and details.id not in (None, "plain"):
            return False
        return super().is_authorized_dag(user=user, details=details, **rest)
