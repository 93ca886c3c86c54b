"""ZeroMQ sockets with safe defaults, and who may use them."""
