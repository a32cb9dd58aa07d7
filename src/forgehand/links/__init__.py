"""The operations that span both back ends."""
