"""`uavpipe watch`: live feeds, looked at as they come."""
