from unittest import mock

from airflow_sqlbuild.provider import docs


def test_a_failure_to_publish_is_only_a_warning():
    with (
        mock.patch.object(docs, "with_context", side_effect=OSError("no space")),
        mock.patch.object(docs, "log") as log,
    ):
        docs.publish(mock.Mock(), mock.Mock(), mock.Mock(), mock.Mock())
    assert "no space" in str(log.warning.call_args)
