"""`deps`: choosing, fetching and locking packages. DAG parsing never comes here."""
