"""A throwaway real forge, for the demo and the tests."""
