"""`uavpipe batch`: all the videos below a folder, each once."""
