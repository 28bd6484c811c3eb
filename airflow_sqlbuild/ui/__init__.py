"""The pages inside Airflow. Only the API server imports these."""
