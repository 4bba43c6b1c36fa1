"""What runs beside an agent: the monitor, its adapters, and the check that a receiver makes."""
