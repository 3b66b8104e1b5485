"""How far influence reaches."""
