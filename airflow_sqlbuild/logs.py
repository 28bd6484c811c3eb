"""The one logger, which the command line prints and Airflow keeps as the task's log."""

import logging
import threading

from airflow_sqlbuild.secrets import scrub

log = logging.getLogger("airflow_sqlbuild")


def _mask_secrets(record: logging.LogRecord) -> bool:
    record.msg, record.args = scrub(record.getMessage()), ()
    return True


log.addFilter(_mask_secrets)


def thread_id() -> str:
    """Spelt as packages that store it know it: Thread-1 (worker), for a pool's Thread_0."""
    name, _, number = threading.current_thread().name.partition("_")
    return f"{name}-{int(number) + 1} (worker)" if number.isdigit() else name
