"""Which parts each kind of recorded footage plugs into the pipeline, and what a run says about it afterwards."""
