"""Who can read a place on the forge, and who wrote what is read there. The client asks here at each request."""
