from uavpipe.apps.cli import main

main(prog_name="uavpipe")
