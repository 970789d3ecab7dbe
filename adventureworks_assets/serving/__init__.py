"""What readers get: the warehouse, the dashboard, PostgreSQL, queries and exports."""
