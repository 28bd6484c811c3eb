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
    """Spelt as Thread-0, where Python's pools say Thread_0."""
    return threading.current_thread().name.replace("_", "-")
