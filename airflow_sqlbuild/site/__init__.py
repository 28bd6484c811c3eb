"""The docs site, which the command line writes to a file and Airflow shows as a tab."""
