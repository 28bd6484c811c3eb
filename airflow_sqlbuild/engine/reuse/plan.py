"""What a run with reuse would rebuild, and why. Nothing is written."""

from collections.abc import Iterator, Mapping

from airflow_sqlbuild.engine.compiling import explained, open_scope
from airflow_sqlbuild.engine.reuse.verdict import Verdict
from airflow_sqlbuild.engine.session import Session
from airflow_sqlbuild.errors import TransientError
from airflow_sqlbuild.templating.invocation import Invocation


def planned(
    invocation: Invocation, order: Mapping[str, set[str]], session: Session
) -> Iterator[tuple[str, bool, str]]:
    """Yield each node's id, whether it would be reused, and the reason."""
    rebuilt: set[str] = set()
    for key, parents in order.items():
        node = invocation.node(key)
        if node.config.get("incremental_strategy") == "microbatch":
            is_reused, reason = False, "a microbatch model's window moves with the clock"
        else:
            try:
                verdict = Verdict(open_scope(invocation, node, session))
                is_reused, reason = verdict.is_reusable, verdict.reason
            except TransientError:
                raise
            except Exception as error:
                is_reused, reason = False, f"it can't be compiled yet: {explained(error, node)}"
            session.rollback()
        if is_reused and "build_after" not in reason and (above := sorted(parents & rebuilt)):
            names = ", ".join(invocation.manifest.entries[parent].name for parent in above)
            is_reused, reason = False, f"it reads {names}, which would be rebuilt"
        if not is_reused:
            rebuilt.add(key)
        yield key, is_reused, reason
