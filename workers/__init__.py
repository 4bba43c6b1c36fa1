"""The admission pipeline as plain functions, under thin Celery tasks."""
