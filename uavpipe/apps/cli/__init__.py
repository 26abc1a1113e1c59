"""The `uavpipe` command. Nothing heavy is imported until a job starts."""

import click

from uavpipe.apps.cli.batch import batch_command
from uavpipe.apps.cli.dataset import dataset_command
from uavpipe.apps.cli.evaluate import eval_command
from uavpipe.apps.cli.export import export_command
from uavpipe.apps.cli.models import models_command
from uavpipe.apps.cli.probe import probe_command
from uavpipe.apps.cli.report import report_command
from uavpipe.apps.cli.review import review_command
from uavpipe.apps.cli.run import run_command
from uavpipe.apps.cli.train import train_command
from uavpipe.apps.cli.watch import watch_command
from uavpipe.support.offline import isolate_libraries


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="uavpipe")
def main() -> None:
    """Turn drone video of sugarcane into findings on a map."""
    isolate_libraries()


for command in (
    *(run_command, batch_command, watch_command, probe_command, report_command, review_command),
    *(dataset_command, train_command, eval_command, export_command, models_command),
):
    main.add_command(command)
